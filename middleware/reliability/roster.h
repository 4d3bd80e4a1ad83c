// Keeps a stream's books for all its rails: its subscribers, and from their progress how much of the log is kept and
// when closing is done. There is one for each stream, on the steward. The other rails pass their statuses on to it, so
// a subscriber's progress is the best over its rails, and it keeps working while the steward's own port is down.
#pragma once

#include "middleware/reliability/drain_tracker.h"
#include "middleware/reliability/retention.h"

namespace fanfare {

class Roster {
 public:
  Roster(Outflow& outflow, Counters& counters)
      : outflow_(outflow), subscribers_(outflow, counters), retention_(outflow), drain_(outflow) {}

  // Returns false if the stream has its limit of subscribers, and this is one more.
  bool on_status(const Remote& from, const wire::Status& status, bool leaving, Instant now);

  void add_local(const LocalJoin& join, Instant now);
  void remove_local(uint64_t subscriber, Instant now);
  void on_pause(Duration pause) { subscribers_.on_pause(pause); }

  // Returns when to call again. Call it too whenever the log or a rail has moved.
  Instant tend(Notes& notes, Instant now) {
    const bool moved = outflow_.log.head() >= look_at_ || outflow_.log.closed();
    if (moved || now >= due_) due_ = update(notes, now);
    return due_;
  }

 private:
  Instant update(Notes& notes, Instant now);

  Outflow& outflow_;
  Position look_at_ = 0;
  Instant due_ = kLongAgo;
  Instant joining_until_ = kLongAgo;
  SubscriberTable subscribers_;
  Retention retention_;
  DrainTracker drain_;
};

}  // namespace fanfare
