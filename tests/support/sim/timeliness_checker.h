// Holds a subscriber to the second promise: the data or an event within the stated time, and no event without cause.
// Like Checker, it knows only what was published and what the handlers were given.
#pragma once

#include "tests/support/sim/checker.h"

namespace fanfare::sim {

class TimelinessChecker {
 public:
  TimelinessChecker(const TopicConfig& settings, const std::string& pattern, Instant subscribed_at);

  // Each throws Violation, and comes before Checker has seen the same message or event.
  void on_message(const Message& message, const Truth& truth, const Circumstances& facts);
  void on_stream_event(const Event& event, const Truth& truth, const Account& account, const Circumstances& facts);
  void on_deadline_event(const Event& event, const Circumstances& facts);

  // For when all has settled.
  void check_deadlines(const Circumstances& facts) const;
  bool is_suspect(uint64_t stream) const { return streams_.contains(stream) && streams_.at(stream).suspect; }

  uint64_t times_checked() const { return times_checked_; }

 private:
  struct Stream {
    Instant started_at = kEndOfTime;
    Duration silence_before{};  // The longest, when the subscriber was last told anything of the stream's health.
    bool suspect = false;
  };
  struct Topic {
    Instant armed_at;                       // No deadline may be missed sooner after this,
    Instant delivered_at = Instant::max();  // nor much later after this.
    bool missed = false;
  };

  void check_in_time(const Truth& truth, uint64_t next, const Circumstances& facts);
  void check_suspicion(const Event& event, const Truth& truth, const Circumstances& facts) const;
  void check_not_overdue(const std::string& name, const Topic& topic, const Circumstances& facts) const;

  const TopicConfig& settings_;
  Instant subscribed_at_;
  std::map<uint64_t, Stream> streams_;
  std::map<std::string, Topic> topics_;
  uint64_t times_checked_ = 0;
};

}  // namespace fanfare::sim
