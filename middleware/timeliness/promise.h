// What a publisher does so that its subscribers can tell silence and age, and what they can make of that.
#pragma once

#include <algorithm>
#include <bit>

#include "config/effective.h"
#include "transport/clock.h"

namespace fanfare {

// Whether a subscriber judges the topic's streams by their gaps or their silence.
inline bool watches_streams(const TopicConfig& topic) {
  return topic.suspect_after != kNever || topic.give_up_after != kNever || topic.vanish_after;
}

inline bool has_timeliness_keys(const TopicConfig& topic) {
  return watches_streams(topic) || topic.deadline != kNever || topic.max_age != kNever;
}

// The zero value is release 1.0's.
struct Promise {
  // Two heartbeats may be lost before a silence counts.
  static constexpr int kBeatsInASilence = 3;

  static Promise of(const TopicConfig& topic) {
    const Duration silence = std::min(topic.suspect_after, topic.vanish_after.value_or(kNever));
    const auto interval = static_cast<uint64_t>(silence.count() / kBeatsInASilence);
    const auto log2 = std::min<uint64_t>(std::bit_width(interval) - 1, kLongestLog2);
    return {silence == kNever ? uint8_t{0} : static_cast<uint8_t>(log2), topic.max_age != kNever};
  }

  // For what a peer says.
  static Promise read(uint8_t interval_log2, bool stamps) {
    return {interval_log2 >= kShortestLog2 && interval_log2 <= kLongestLog2 ? interval_log2 : uint8_t{0}, stamps};
  }

  bool beats() const { return interval_log2 != 0; }
  Duration interval() const { return Duration{int64_t{1} << interval_log2}; }

  // Streams with the same interval beat together, and so share a wake-up and a packet.
  Instant next_beat(Instant now) const {
    return beats() ? Instant{(now.time_since_epoch() / interval() + 1) * interval()} : kEndOfTime;
  }

  // How long a silence must last to mean something: `wanted`, unless the heartbeats are too far apart for that.
  Duration silence(Duration wanted) const {
    return std::max(wanted, kBeatsInASilence * (beats() ? interval() : kUnpromisedInterval));
  }

  // A stream at rest has no heartbeats to show that it lives, or to keep its clock compared.
  bool allows_rest() const { return !beats() && !stamps; }

  uint8_t interval_log2 = 0;  // Heartbeats are at most 2 to this power nanoseconds apart. 0 promises nothing.
  bool stamps = false;        // Each record has the stream's age when it was published.

 private:
  static constexpr uint8_t kShortestLog2 = 18;
  static constexpr uint8_t kLongestLog2 = 29;
  static constexpr Duration kUnpromisedInterval = std::chrono::milliseconds{750};
};

}  // namespace fanfare
