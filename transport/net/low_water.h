#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "transport/clock.h"

namespace fanfare::net {

// How full a queue has been in about the last minute. Either side may `observe`; the rest is for the control side.
class LowWater {
 public:
  void observe(uint32_t used) {
    uint32_t peak = peak_.load(std::memory_order_relaxed);
    while (used > peak && !peak_.compare_exchange_weak(peak, used, std::memory_order_relaxed)) {
    }
  }

  void age(Instant now) {
    if (now < next_period_) return;
    next_period_ = now + std::chrono::seconds{40};
    previous_peak_ = peak_.exchange(0, std::memory_order_relaxed);
  }

  uint32_t fewest_free(uint32_t capacity) const {
    return capacity - std::min(capacity, std::max(previous_peak_, peak_.load(std::memory_order_relaxed)));
  }

 private:
  std::atomic<uint32_t> peak_{0};
  uint32_t previous_peak_ = 0;
  Instant next_period_{};
};

}  // namespace fanfare::net
