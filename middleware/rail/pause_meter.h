// Measures how long a rail goes unpolled.
#pragma once

#include "middleware/reliability/timing.h"
#include "middleware/sync/shared.h"

namespace fanfare {

class PauseMeter {
 public:
  // A rail is polled at least this often, unless its process is paused.
  static constexpr Duration kLongestSleep = 250ms;

  explicit PauseMeter(Instant now) : awake_since_(now), period_ends_(now + kPeriod) {}

  void on_waking(Instant now) { awake_since_ = now; }

  // Whether `measure` must be called, which it must a few times a second. Most polls need only this.
  bool is_due(Instant polled_at, Instant now) const { return now - polled_at > threshold_ || now >= due_; }

  // Returns for how long the process was paused, or zero. From now on, any gap over `notable` is due.
  Duration measure(Instant polled_at, Duration notable, Instant now) {
    if (now >= period_ends_) {
      longest_before_.set(longest_.get());
      longest_.set({});
      period_ends_ = now + kPeriod;
    }
    const Duration gap = now - polled_at;
    due_ = now + kLongestSleep;
    const bool paused = gap > 4 * kLongestSleep;
    longest_.set(std::max(longest_.get(), paused ? gap : now - std::max(polled_at, awake_since_)));
    threshold_ = std::min(longest_.get(), notable);
    return paused ? gap - kLongestSleep : Duration{};
  }

  // In this period and the last, not counting sleep. Any thread.
  Duration longest() const {
    const Duration in_this_period = longest_.get();  // First, since a new period moves it to the other.
    return std::max(in_this_period, longest_before_.get());
  }

 private:
  static constexpr Duration kPeriod = 30s;

  Instant awake_since_;
  Instant period_ends_;
  Instant due_;
  Duration threshold_{};
  Shared<Duration> longest_;
  Shared<Duration> longest_before_;
};

}  // namespace fanfare
