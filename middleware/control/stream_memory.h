// What a stream takes from `memory_limit`: its buffers, and the heap that keeps track of them. The code that makes each
// object checks at compile time that these figures cover it.
#pragma once

#include "middleware/wire/record.h"

namespace fanfare::stream_memory {

inline constexpr uint64_t kForStream = 16 << 10;
inline constexpr uint64_t kForRail = 80 << 10;  // Mostly a sender's table of repairs, or a receiver's of gaps.
inline constexpr uint64_t kForWindow = kForRail + (4 << 10);  // A receiver also logs its repairs.
inline constexpr uint64_t kForTimedRail = 20 << 10;  // A receiver's timers and arrival times, where they are asked for.
inline constexpr uint64_t kForSubscriber = 512;      // A publisher's rows for each subscriber.

// These exclude the log, which a node counts once however many of its publishers and subscribers have it mapped.
constexpr uint64_t of_publisher(uint64_t rails) { return kForStream + rails * kForRail; }
constexpr uint64_t of_local_reader(uint64_t capacity, bool in_place) {
  return kForStream + (in_place ? 0 : wire::max_record(capacity));
}

constexpr uint64_t of_windows(uint64_t capacity, uint64_t rails, bool timed = false) {
  return kForStream + rails * (capacity + kForWindow + (timed ? kForTimedRail : 0));
}

}  // namespace fanfare::stream_memory
