#pragma once

#include "middleware/reliability/timing.h"

namespace fanfare {

// A receiver's estimate of the round trip to one sender. Answers echo a timestamp, so a retry cannot be mistaken for
// the first attempt.
class RoundTrip {
 public:
  static constexpr Duration kLongest = 2s;
  static constexpr Duration kPrecision = 256ns;  // Of `since`.

  static uint32_t timestamp(Instant now) { return static_cast<uint32_t>(now.time_since_epoch() / kTick) | 1; }

  static Duration since(uint32_t echo, Instant now) { return (timestamp(now) - echo) * kTick; }

  void on_echo(uint32_t echo, Instant now) {
    const Duration sample = since(echo, now);
    if (sample > kLongest) return;
    if (!measured_) {
      measured_ = true;
      mean_ = sample;
      deviation_ = sample / 4;
    } else if (sample < mean_) {
      // A long sample usually means a descheduled thread, not a longer path, so fall fast and rise slowly.
      deviation_ = std::min((3 * deviation_ + mean_ - sample) / 4, sample);
      mean_ = (mean_ + 3 * sample) / 4;
    } else {
      const Duration excess = std::min(sample - mean_, 4 * mean_ + timing::kShortest);
      deviation_ = (3 * deviation_ + excess) / 4;
      mean_ += excess / 8;
    }
  }

  // For a delay that is known to be the path's, which the estimate need not be slow to believe.
  void raise_to(Duration round_trip) { mean_ = std::max(mean_, round_trip); }

  bool measured() const { return measured_; }
  Duration mean() const { return mean_; }

  // How long to wait for an answer before asking again.
  Duration patience() const {
    return measured_ ? std::max(mean_ + std::max(4 * deviation_, mean_ / 2), timing::kShortest) : 1ms;
  }

 private:
  static constexpr Duration kTick = 64ns;

  bool measured_ = false;
  Duration mean_{};
  Duration deviation_{};
};

}  // namespace fanfare
