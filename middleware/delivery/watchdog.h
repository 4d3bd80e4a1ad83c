// Tells a subscriber of suspect streams and missed deadlines, around its ordinary reading. Its thread only. A
// subscriber whose topics have none of these keys never calls it.
#pragma once

#include "middleware/delivery/readers.h"
#include "middleware/timeliness/confirmation.h"

namespace fanfare {

class Watchdog {
 public:
  // Has each rail poll that has not since the time given, and returns the time since which all have.
  using PollRails = std::function<Instant(Instant since)>;

  Watchdog(Readers& readers, Deadlines& deadlines, Alarm& alarm, PollRails poll_rails)
      : readers_(readers), deadlines_(deadlines), alarm_(alarm), poll_rails_(std::move(poll_rails)) {}

  // A suspect is reported before its backlog is delivered, and a deadline only after.
  void before_reading(detail::Dispatcher& dispatcher, Instant now);
  void after_reading(detail::Dispatcher& dispatcher, Instant now);

  // Whether a poll would report something. If not, it will not before `due`, or a wake-up.
  bool has_work(Instant now);
  Instant due() const { return std::min(streams_due_, judging_ ? kEndOfTime : deadline_.due()); }

 private:
  void review_streams(Instant now);
  bool has_alarm(Reader& reader, Instant now);
  void aim_at_head(Reader& reader, Instant now);
  static bool has_recovered(const Reader& reader);
  bool has_missed_deadline(Instant now);

  Readers& readers_;
  Deadlines& deadlines_;
  Alarm& alarm_;
  PollRails poll_rails_;
  boost::intrusive::list<Reader, boost::intrusive::constant_time_size<false>> suspects_;
  Instant streams_due_ = kEndOfTime;
  bool alarms_untold_ = false;
  Confirmation deadline_;
  bool judging_ = false;  // A deadline has passed, and what had arrived by then is being read.
};

}  // namespace fanfare
