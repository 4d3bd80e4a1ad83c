// Turns a stream's records and skips into messages and events. Each message is delivered once and in order, or is
// covered by exactly one loss event.
#pragma once

#include <fanfare/callback.h>
#include <fanfare/message.h>

#include "middleware/delivery/topic_filter.h"
#include "middleware/host/fork.h"

namespace fanfare::detail {

// Lives for one poll.
class Dispatcher {
 public:
  enum class Outcome { kIdle, kBusy, kFinished };

  // Thrown in a child that a handler forked, when the handler returns there. The reader's progress is the parent's.
  struct Forked {};

  Dispatcher(const TopicFilter& filter, ForkMark process, Callback<Message> on_message, Callback<Event> on_event,
             size_t limit)
      : filter_(filter), process_(process), on_message_(on_message), on_event_(on_event), remaining_(limit) {}

  size_t remaining() const { return remaining_; }

  // Call after each handler.
  void leave_if_forked() const {
    if (!process_.is_own()) [[unlikely]]
      throw Forked{};
  }

  [[gnu::always_inline]] Outcome read(Reader& reader) {
    const ReadResult result = reader.source->next(reader.next.position);
    if (result.kind == ReadResult::Kind::kRecords && !reader.has_unreported() && reader.shared_pattern.empty()) {
      if (deliver_plain<false>(reader, result.records) > 0) return Outcome::kBusy;
    }
    return has_work(reader, result) ? read_slow_path(reader, result) : Outcome::kIdle;
  }

  static bool has_work(const Reader& reader, const ReadResult& result) {
    if (result.kind == ReadResult::Kind::kIdle) return reader.has_unreported();
    if (result.kind == ReadResult::Kind::kAwaiting)
      return reader.passed_from != 0 || (reader.must_announce() && reader.start_is_guaranteed);
    return result.kind != ReadResult::Kind::kSilent || reader.state != Reader::State::kVanished;
  }

  // Fills in what all of a new reader's messages share.
  static void prepare(Reader& reader) {
    reader.message.stream_ = reader.stream;
    reader.message.topic_ = reader.channel;
  }

  // Returns how many messages it passed over.
  static size_t jump_to_newest(Reader& reader);

 private:
  // The fast path: delivers records while they are sound, in sequence, without a timestamp and wanted. Returns their
  // bytes.
  template <bool kNamed>
  [[gnu::always_inline]] size_t deliver_plain(Reader& reader, Bytes records);

  [[gnu::noinline]] Outcome read_slow_path(Reader& reader, const ReadResult& first);
  void deliver(Reader& reader, Bytes records);
  static void discard(Reader& reader, Bytes records);
  bool accept(Reader& reader, const wire::RecordHeader& header, const std::byte* record, Message& message);
  void emit_unreported(Reader& reader);
  void emit_loss(Reader& reader, Sequence end, LossCause cause);
  void emit_vanished(Reader& reader);
  void emit(Reader& reader, Event event);

  const TopicFilter& filter_;
  ForkMark process_;
  Callback<Message> on_message_;
  Callback<Event> on_event_;
  size_t remaining_;
};

template <bool kNamed>
inline size_t Dispatcher::deliver_plain(Reader& reader, Bytes records) {
  // The reader's state is kept in locals and stored once, also if a handler throws.
  struct Run {
    [[gnu::always_inline]] ~Run() {
      const uint64_t count = sequence - reader.reported;
      dispatcher.remaining_ -= count;
      reader.counters.add(Counter::kMessagesDelivered, count);
      reader.counters.add(Counter::kBytesDelivered, payload_bytes);
      reader.next = {reader.next.position + offset, sequence};
      reader.reported = sequence;
      if (dispatcher.process_.is_own()) reader.consumed.set(reader.next.position);
    }

    Reader& reader;
    Dispatcher& dispatcher;
    Sequence sequence;
    size_t offset = 0;
    size_t payload_bytes = 0;
  } run{reader, *this, reader.reported};

  Message& message = reader.message;
  for (const Sequence end = run.sequence + std::min<uint64_t>(remaining_, records.size()); run.sequence != end;) {
    const size_t available = records.size() - run.offset;
    if (available < sizeof(wire::RecordHeader) || reader.wants != Reader::Wants::kAll) break;
    // The bytes may be a peer's, so each field is read once and checked.
    const std::byte* record = records.data() + run.offset;
    const auto shape = wire::load<uint64_t>(record);
    const size_t length = static_cast<uint32_t>(shape);
    const size_t topic_length = kNamed ? static_cast<uint8_t>(shape >> 48) : 0;
    const size_t payload_offset = sizeof(wire::RecordHeader) + wire::align8(topic_length);
    if (shape >> 32 != (topic_length << 16 | payload_offset) || length < payload_offset ||
        wire::align8(length) > available ||
        wire::load<Sequence>(record + offsetof(wire::RecordHeader, sequence)) != run.sequence) {
      break;
    }
    if (kNamed) message.topic_ = {reinterpret_cast<const char*>(record) + sizeof(wire::RecordHeader), topic_length};
    message.bytes_ = {record + payload_offset, length - payload_offset};
    message.sequence_ = run.sequence++;
    run.offset += wire::align8(length);
    run.payload_bytes += length - payload_offset;
    on_message_(message);
    leave_if_forked();
    reader.consumed.set(reader.next.position + run.offset);
  }
  return run.offset;
}

}  // namespace fanfare::detail
