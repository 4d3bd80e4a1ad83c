// What a rail tells the control thread. Each note gives a state, not a change, and is repeated if it finds no room.
#pragma once

#include <variant>

#include "middleware/counters/counters.h"
#include "middleware/reliability/outbox.h"
#include "middleware/sync/mailbox.h"
#include "middleware/sync/sleep.h"

namespace fanfare {

// A stream on a subscribed channel, which some subscriber may have yet to follow.
struct Discovery {
  wire::Heartbeat heartbeat;
  Instant born;                  // On this host's clock.
  Instant gone_at = kEndOfTime;  // When its publisher said goodbye.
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

enum class Standing : uint8_t { kActive, kEvicted, kLeft };

// One subscriber of one of this node's streams.
struct FollowerNote {
  uint64_t stream = 0;
  uint64_t subscriber = 0;
  uint64_t node = 0;
  uint32_t pid = 0;
  uint32_t naks = 0;
  uint64_t lag_bytes = 0;
  Position received = 0;  // When it left.
  Mark start;             // For a local one.
  uint32_t slot = 0;      // On its board, which tells one of its attachments from the next.
  Standing standing = Standing::kActive;
  bool local = false;
  bool observer = false;  // Only local observers are noted.
  bool mapped = false;    // A local one has mapped the log.
  bool died = false;      // It left without saying so.
  bool lost = false;
  bool complete = false;  // It has all of a closed stream.
};

using Note = std::variant<Discovery, Unfollowed, Dormancy, FollowerNote>;

class Notes {
 public:
  Notes(Bell& control, Counters& counters, size_t capacity)
      : control_(control), counters_(counters), mailbox_(capacity) {}

  // Only an urgent note wakes the control thread, because that is a system call.
  bool post(const Note& note, bool urgent) {
    const bool posted = mailbox_.push(note);
    if (!posted) counters_.add(Counter::kQueueOverflows);
    if (urgent || !posted) control_.ring();
    return posted;
  }

  // The control thread.
  bool take(Note& note) { return mailbox_.pop(note); }
  bool empty() const { return mailbox_.read_available() == 0; }

 private:
  Bell& control_;
  Counters& counters_;
  Mailbox<Note> mailbox_;
};

}  // namespace fanfare
