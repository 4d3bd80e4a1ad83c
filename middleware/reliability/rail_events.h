// What a rail tells the control thread. Each rail event gives a state, not a change, and is repeated if it finds no
// room.
#pragma once

#include <variant>

#include "middleware/counters/counters.h"
#include "middleware/reliability/outbox.h"
#include "middleware/sync/sleep.h"
#include "middleware/sync/spsc_queue.h"

namespace fanfare {

// A stream on a subscribed channel, which some subscriber may have yet to follow.
struct Discovery {
  wire::Heartbeat heartbeat;
  Instant born;                  // On this host's clock.
  Instant gone_at = kEndOfTime;  // When its publisher said goodbye.
  Instant heard_at;
  Mark first_heard;
  uint64_t node = 0;
  uint64_t generation = 0;  // Of the channel's subscriptions, as the rail knows them.
  bool verified = false;    // Its publisher has answered a probe, so it is no stray packet.
};

// A stream that fell silent before anyone was chosen to follow it, and that the rail has now forgotten.
struct Unfollowed {
  uint64_t stream = 0;
  uint64_t channel = 0;
  Instant born;  // At the latest. Without a heartbeat, only its packets tell.
};

// A followed stream whose heartbeats have stopped on this rail.
struct Dormancy {
  uint64_t stream = 0;
};

enum class SubscriberStatus : uint8_t { kActive, kEvicted, kLeft };

// One subscriber of one of this node's streams.
struct FollowerState {
  uint64_t stream = 0;
  uint64_t subscriber = 0;
  uint64_t node = 0;
  uint32_t pid = 0;
  uint32_t naks = 0;
  uint64_t lag_bytes = 0;
  Position received = 0;  // When it left.
  Mark start;             // For a local one.
  uint32_t slot = 0;      // On its progress page, which tells one of its attachments from the next.
  SubscriberStatus status = SubscriberStatus::kActive;
  bool local = false;
  bool observer = false;  // Only local observers are noted.
  bool mapped = false;    // A local one has mapped the log.
  bool died = false;      // It left without saying so.
  bool lost = false;
  bool complete = false;  // It has all of a closed stream.
};

using RailEvent = std::variant<Discovery, Unfollowed, Dormancy, FollowerState>;

class RailEventQueue {
 public:
  RailEventQueue(Waker& control, Counters& counters, size_t capacity)
      : control_(control), counters_(counters), queue_(capacity) {}

  // Only an urgent rail event wakes the control thread, because that is a system call.
  bool post(const RailEvent& state, bool urgent) {
    const bool posted = queue_.push(state);
    if (!posted) counters_.add(Counter::kQueueOverflows);
    if (urgent || !posted) control_.wake();
    return posted;
  }

  // The control thread.
  bool take(RailEvent& state) { return queue_.pop(state); }
  bool empty() const { return queue_.read_available() == 0; }

 private:
  Waker& control_;
  Counters& counters_;
  SpscQueue<RailEvent> queue_;
};

}  // namespace fanfare
