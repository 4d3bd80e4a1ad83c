// Turns a stream's records and skips into messages and events, and keeps the promise: each message is delivered once
// and in order, or is covered by exactly one loss event.
#pragma once

#include <fanfare/callback.h>
#include <fanfare/message.h>

#include "middleware/delivery/topic_filter.h"

namespace fanfare::detail {

// Lives for one poll.
class Dispatcher {
 public:
  enum class Outcome { kIdle, kBusy, kFinished };

  Dispatcher(const TopicFilter& filter, Callback<Message> on_message, Callback<Event> on_event, size_t limit)
      : filter_(filter), on_message_(on_message), on_event_(on_event), remaining_(limit) {}

  size_t remaining() const { return remaining_; }

  Outcome read(Reader& reader) {
    const Step step = reader.feed->next(reader.next.position);
    return has_work(reader, step) ? follow(reader, step) : Outcome::kIdle;
  }

  static bool has_work(const Reader& reader, const Step& step) {
    if (step.kind == Step::Kind::kIdle) return reader.has_untold();
    if (step.kind == Step::Kind::kAwaiting) return reader.passed_from != 0 || (!reader.announced && reader.firm_start);
    return step.kind != Step::Kind::kSilent || !reader.silent;
  }

  // Returns how many messages it passed over.
  static size_t jump_to_newest(Reader& reader);

 private:
  Outcome follow(Reader& reader, Step step);
  void deliver(Reader& reader, Bytes records);
  bool accept(Reader& reader, const wire::RecordHeader& header, const std::byte* record, Message& message);
  void tell_untold(Reader& reader);
  void tell_loss(Reader& reader, Sequence end, LossCause cause);
  void tell_vanished(Reader& reader);
  void tell(const Reader& reader, Event event);

  const TopicFilter& filter_;
  Callback<Message> on_message_;
  Callback<Event> on_event_;
  size_t remaining_;
};

}  // namespace fanfare::detail
