// The protocol's fixed times. Those that depend on the network follow the measured round trip instead.
#pragma once

#include <algorithm>
#include <cstdint>

#include "transport/clock.h"

namespace fanfare {

using namespace std::chrono_literals;

namespace timing {

// A new stream overwrites nothing, always transmits and does not finish closing, because joins take time.
inline constexpr Duration kStart = 250ms;
inline constexpr Duration kLongestStart = 10s;  // Joining subscribers prolong kStart, up to this.
inline constexpr Duration kLeave = 250ms;
inline constexpr Duration kVanish = 5s;
inline constexpr Duration kForget = 10s;  // A publisher forgets a node that has been silent for this long.

inline constexpr Duration kBusyInterval = 100ms;  // The longest between heartbeats, or statuses, while data flows.
inline constexpr Duration kIdleHeartbeat = 500ms;
inline constexpr Duration kDormant = 800ms;  // An idle stream's heartbeats are at most 750 ms apart.
inline constexpr Duration kIdleStatus = 1s;
inline constexpr Duration kThreeStatuses = 3 * kBusyInterval + 50ms;  // Of a busy stream, with their answers.
inline constexpr Duration kJoining = 100ms;  // How long one probe counts as a joining subscriber.

// Below this, a timer would fire between the messages of an ordinary request and reply.
inline constexpr Duration kShortest = 50us;

// A rail that has come back shares the load with its stand-in for this long, so that a flapping port moves nothing.
inline constexpr Duration kHoldDown = 2s;

}  // namespace timing

inline constexpr Instant kLongAgo = Instant{} - 24h;

// The next multiple of `period` that is at least half a period away. Idle streams that wake together share packets.
constexpr Instant next_tick(Instant now, Duration period) {
  return Instant{((now + period / 2).time_since_epoch() / period + 1) * period};
}

// The group's index, as nanoseconds, keeps a group's idle streams next to each other in the timer queue.
constexpr Instant idle_tick(Instant now, uint32_t group) {
  return next_tick(now, timing::kIdleHeartbeat) + group * 1ns;
}

// The time to move `bytes` at `rate` bytes a second.
constexpr Duration time_for(uint64_t bytes, uint64_t rate) {
  return Duration{static_cast<int64_t>(static_cast<double>(bytes) * 1e9 / static_cast<double>(rate))};
}

// An interval that grows each time it is used.
class Backoff {
 public:
  void restart(Duration first) { interval_ = first; }

  Duration next(Duration longest, int factor = 2) {
    const Duration interval = std::min(interval_, longest);
    interval_ = interval * factor;
    return interval;
  }

 private:
  Duration interval_ = timing::kShortest;
};

}  // namespace fanfare
