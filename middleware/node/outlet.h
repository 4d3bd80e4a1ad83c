// The publisher thread's end of one stream: the whole of a publish.
#pragma once

#include "middleware/node/runtime.h"

namespace fanfare::detail {

// What every record of one topic starts with, worked out once.
struct TopicState {
  Outlet* outlet = nullptr;  // Null for a publisher that was opened on a pattern.
  std::string name;
  uint16_t payload_offset = sizeof(wire::RecordHeader);
  uint8_t topic_length = 0;
  uint8_t flags = 0;
  size_t max_payload = 0;
};

class Outlet {
 public:
  Outlet(Runtime& runtime, Publication& publication)
      : runtime_(runtime),
        publication_(publication),
        outflow_(publication.outflow),
        seats_(runtime.seats()),
        caller_drives_(runtime.caller_drives()) {}

  Runtime& runtime() const { return runtime_; }
  Publication& publication() const { return publication_; }

  // Makes room for a record and returns its payload's place, or null. `refusal` then says why.
  std::byte* claim(const TopicState& topic, size_t size) {
    if (state_ != State::kFlowing || size > topic.max_payload) [[unlikely]]
      return claim_slowly(topic, size);
    std::byte* record = outflow_.log.claim(wire::align8(topic.payload_offset + size));
    if (record == nullptr) [[unlikely]]
      return claim_slowly(topic, size);
    return record + topic.payload_offset;
  }

  Status refusal() const { return refusal_; }

  void commit(const TopicState& topic, std::byte* payload, size_t size, Send send) {
    std::byte* record = payload - topic.payload_offset;
    const wire::RecordHeader header{.length = static_cast<uint32_t>(topic.payload_offset + size),
                                    .payload_offset = topic.payload_offset,
                                    .topic_length = topic.topic_length,
                                    .flags = topic.flags,
                                    .sequence = outflow_.log.next_sequence()};
    wire::store(record, header);
    if (topic.payload_offset != sizeof header) write_prologue(topic, record);
    const bool reclaim = outflow_.log.commit(header.footprint());
    publication_.counters.add(Counter::kMessagesPublished);
    publication_.counters.add(Counter::kBytesPublished, size);

    // Keeps the compiler from looking for sleepers before the record is published.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (const uint64_t seats = outflow_.local_seats.get(); seats != 0) seats_.ring(seats);
    if (reclaim || outflow_.parked.load(std::memory_order_relaxed) != 0) [[unlikely]]
      nudge_rails(reclaim);
    if (!caller_drives_) return;
    if (send == Send::kNow) return runtime_.send_now(publication_.stations);
    runtime_.defer();
  }

  void lend(const TopicState& topic) {
    state_ = State::kLent;
    lent_to_ = &topic;
  }

  // Returns the topic that the loan was for, or null if the stream has been closed meanwhile.
  const TopicState* end_loan() {
    if (state_ != State::kLent) return nullptr;
    state_ = State::kFlowing;
    return lent_to_;
  }

  // After this the outlet no longer touches the stream, except through `publication`.
  void close();
  bool closed_while_lent() const { return closed_while_lent_; }

 private:
  enum class State : uint8_t { kFlowing, kLent, kBackPressured, kClosed };

  std::byte* claim_slowly(const TopicState& topic, size_t size);
  void nudge_rails(bool reclaim);
  void count_back_pressure();
  static void write_prologue(const TopicState& topic, std::byte* record);

  Runtime& runtime_;
  Publication& publication_;
  Outflow& outflow_;
  Seats& seats_;
  bool caller_drives_;
  bool closed_while_lent_ = false;
  State state_ = State::kFlowing;
  Status refusal_ = Status::kOk;
  const TopicState* lent_to_ = nullptr;
  Instant pressed_at_;
};

}  // namespace fanfare::detail
