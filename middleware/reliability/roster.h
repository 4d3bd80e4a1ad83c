// A stream's subscribers, and what follows from their progress: how much of the log is kept, who is evicted, and when
// closing is done. There is one for each stream, on the first rail, which is called the steward. The other rails pass
// their statuses on to it, so a subscriber's progress is the best over its rails, and the thread runs on while its
// own port is down.
#pragma once

#include <fanfare/subscriber.h>

#include "middleware/reliability/expiry.h"
#include "middleware/reliability/id_table.h"
#include "middleware/reliability/notes.h"
#include "middleware/reliability/outflow.h"

namespace fanfare {

// What a subscriber on this host reports through memory that only it writes.
struct alignas(64) LocalProgress {
  Shared<Position> consumed;
  Shared<uint8_t> lost;
  Shared<uint8_t> mapped;
  Shared<uint8_t> left;  // In good order. Its process may end before its socket has taken the message that says so.
};

// Where a subscriber wants to start.
struct JoinRequest {
  From from = From::kLive;
  Instant subscribed_at;
  Mark known;  // Where it stopped (`resume`), or else the first that it heard of the stream. Sequence 0: neither.
  bool resume = false;
};

// Where it does, given a heartbeat's view of the stream.
Mark choose_start(const JoinRequest& request, Instant born, Mark origin, Mark oldest, const Log::Tip& tip);

// Whether it is owed every message from there. Otherwise it may start later, if the log has moved on meanwhile.
inline bool start_is_firm(const JoinRequest& request, Instant born) {
  return request.resume || request.subscribed_at <= born;
}

struct LocalJoin {
  uint64_t subscriber = 0;
  uint64_t node = 0;
  uint32_t pid = 0;
  uint32_t slot = 0;
  bool observer = false;
  JoinRequest request;
  const LocalProgress* progress = nullptr;
};

class Roster {
 public:
  Roster(Outflow& outflow, Counters& counters);

  // Returns false if the stream has its limit of subscribers, and this is one more.
  bool on_status(const Remote& from, const wire::Status& status, bool leaving, Instant now);

  // There is a row for each seat, so adding cannot fail. The control thread notes a local departure itself.
  void add_local(const LocalJoin& join, Instant now);
  void remove_local(uint64_t subscriber, Instant now);
  void on_pause(Duration pause);

  // Returns when to call again. Call it too whenever the log or a rail has moved.
  Instant tend(Notes& notes, Instant now) {
    const bool moved = outflow_.log.head() >= look_at_ || outflow_.log.closed();
    if (moved || now >= due_) due_ = review(notes, now);
    return due_;
  }

 private:
  struct Follower {
    uint64_t id = 0;
    FollowerNote note;
    const LocalProgress* local = nullptr;
    Position consumed = 0;
    Position received = 0;
    Instant heard_at;
    Instant stalled_since = kEndOfTime;
    Instant noted_at = kLongAgo;
    uint32_t left_at = 0;  // The LEAVE's timestamp, which tells a stale status from a new subscription.
    bool saw_close = false;
    bool changed = true;  // In a way that the control thread must hear of at once.
  };

  Instant review(Notes& notes, Instant now);
  Follower* enrol_remote(const FollowerNote& note, Instant now);
  void read_progress(Follower& follower, bool closed, Position head, Instant now);
  void advance(Follower& follower, Position consumed);
  Instant judge(Follower& follower, Position offered, Instant now);
  void report(Follower& follower, Position head, Notes& notes, Instant now);
  Instant reclaim(Position hold, Instant now);
  Instant expire(Instant now);
  Instant drain(Instant now);

  Outflow& outflow_;
  Counters& counters_;
  IdTable<Follower> followers_{outflow_.tables.subscribers_per_stream + outflow_.tables.local_subscribers};
  size_t locals_ = 0;
  Expiry expiry_;
  Position look_at_ = 0;
  Instant due_ = kLongAgo;
  Instant joining_until_ = kLongAgo;
  Instant all_received_at_ = kEndOfTime;
  Backoff held_poll_;
  bool short_of_room_ = false;
  bool eviction_near_ = false;
};

}  // namespace fanfare
