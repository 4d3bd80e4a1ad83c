// Holds one sender's new data to `rate_limit`. A backlog leaves in bursts, so that both ends can sleep in between.
#pragma once

#include <optional>

#include "middleware/reliability/timing.h"

namespace fanfare {

class RateLimiter {
 public:
  static constexpr Duration kLongestBurst = 1ms;

  explicit RateLimiter(std::optional<uint64_t> bytes_per_second)
      : rate_(bytes_per_second.value_or(0)),
        burst_(is_on() ? std::min(time_for(kBurstBytes, rate_), kLongestBurst) : Duration{}) {}

  bool is_on() const { return rate_ != 0; }
  bool allows(Instant now) const { return free_at_ <= now; }

  void on_packet(uint64_t bytes, Instant now) {
    if (is_on()) free_at_ = std::max(free_at_, now - kSlack - saved_) + time_for(bytes, rate_);
  }

  // If a burst leaves data behind, the wait that follows counts towards the next.
  void on_burst(bool leaves_backlog) { saved_ = leaves_backlog ? burst_ : Duration{}; }

  // When to send again, with `bytes` waiting behind the next packet. The last of them leaves no later than it would if
  // each packet were paced by itself.
  Instant next_burst(uint64_t bytes) const {
    return is_on() ? free_at_ + std::min(time_for(bytes, rate_), burst_) : kLongAgo;
  }

 private:
  static constexpr uint64_t kBurstBytes = 48 << 10;  // It fits a switch's queue of 64 KiB, with its headers.
  static constexpr Duration kSlack = 250us;          // Lets a late timer catch up.

  uint64_t rate_;
  Duration burst_;
  Duration saved_{};
  Instant free_at_ = kLongAgo;
};

}  // namespace fanfare
