// Takes the hosts' own delays out of one stream's round trips, which leaves the path's with its queue. On a busy host
// a thread's pauses are longer than a switch's queue, and would otherwise look like congestion.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "transport/clock.h"

namespace fanfare {

struct DelaySample {
  Duration round_trip{};
  Duration in_network{};  // The part of it that neither host can have caused.
};

class DelayMeter {
 public:
  // A status left at `sent_at`, and the publisher answered when its stream had `age`. The answer was read `now`, and
  // had not arrived by `read_up_to`.
  DelaySample on_answer(Instant sent_at, Duration age, Instant read_up_to, Instant now) {
    // The way there, plus the difference of the clocks. What exceeds its recent least is the publisher's pause.
    const Duration outward = age - sent_at.time_since_epoch();
    if (samples_++ % kSamplesPerPeriod == 0) earlier_least_ = std::exchange(least_, outward);
    least_ = std::min(least_, outward);
    const Duration pause = outward - std::min(least_, earlier_least_);
    return {now - sent_at, std::max(read_up_to - sent_at - pause, Duration{})};
  }

 private:
  // Short, so that neither the clocks' drift nor one false sample lasts.
  static constexpr uint32_t kSamplesPerPeriod = 8;

  uint32_t samples_ = 0;
  Duration least_ = Duration::max();
  Duration earlier_least_ = Duration::max();
};

}  // namespace fanfare
