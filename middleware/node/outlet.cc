#include "middleware/node/outlet.h"

namespace fanfare::detail {

std::byte* Outlet::claim_slowly(const TopicState& topic, size_t size) {
  if (state_ == State::kClosed || state_ == State::kLent || size > topic.max_payload) {
    refusal_ = state_ == State::kClosed ? Status::kClosed
               : state_ == State::kLent ? Status::kLoanOpen
                                        : Status::kTooLarge;
    return nullptr;
  }
  if (state_ == State::kFlowing) outflow_.nudge(0);
  if (caller_drives_) runtime_.drive();
  if (state_ == State::kBackPressured) count_back_pressure();

  if (std::byte* record = outflow_.log.claim(wire::align8(topic.payload_offset + size))) {
    state_ = State::kFlowing;
    return record + topic.payload_offset;
  }
  if (std::exchange(state_, State::kBackPressured) == State::kFlowing) {
    publication_.counters.add(Counter::kBackPressured);
    pressed_at_ = runtime_.now();
  }
  refusal_ = Status::kBackPressured;
  return nullptr;
}

// Counted at each attempt, so that a publisher that is held for long shows in the metrics while it is.
void Outlet::count_back_pressure() {
  const Instant now = runtime_.now();
  publication_.counters.add(Counter::kBackPressureTime, (now - std::exchange(pressed_at_, now)).count());
}

void Outlet::nudge_rails(bool reclaim) {
  const uint64_t parked = outflow_.parked.load(std::memory_order_relaxed) != 0 ? outflow_.parked.exchange(0) : 0;
  for_each_bit(parked | (reclaim ? 1 : 0), [this](size_t rail) { outflow_.nudge(rail); });
}

void Outlet::write_prologue(const TopicState& topic, std::byte* record) {
  std::byte* next = record + sizeof(wire::RecordHeader);
  if ((topic.flags & wire::RecordHeader::kTimestamped) != 0) {
    wire::store<int64_t>(next, Duration{std::chrono::system_clock::now().time_since_epoch()}.count());
    next += sizeof(int64_t);
  }
  std::memcpy(next, topic.name.data(), topic.topic_length);
}

void Outlet::close() {
  closed_while_lent_ = std::exchange(state_, State::kClosed) == State::kLent;
  outflow_.log.close();
  seats_.ring(outflow_.local_seats.get());
  outflow_.nudge_from(0);
}

}  // namespace fanfare::detail
