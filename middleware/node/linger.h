// How long a rail's thread keeps polling after its last message. Between the bursts of a paced transfer that gains
// nothing, and would cost more than the bursts themselves.
#pragma once

#include <utility>

#include "middleware/reliability/timing.h"

namespace fanfare::detail {

class Linger {
 public:
  explicit Linger(Duration usual) : usual_(usual), current_(usual) {}

  bool lasts(Instant now) const { return now - busy_at_ < current_; }

  // Messages have moved. `packets` counts all that the rail has sent and received.
  void on_work(uint64_t packets, Instant now) {
    if (const Duration gap = now - std::exchange(busy_at_, now); gap > usual_) {
      const bool paced = packets_ - packets_before_burst_ >= kBurstPackets && gap < kLongestPacingGap;
      paced_bursts_ = paced ? paced_bursts_ + 1 : 0;
      packets_before_burst_ = packets_;
    }
    packets_ = packets;
    const uint64_t burst = packets_ - packets_before_burst_;
    current_ = paced_bursts_ > 1 && burst >= kBurstPackets && burst <= kLongestBurst ? kWithinBurst : usual_;
  }

 private:
  static constexpr uint64_t kBurstPackets = 8;
  static constexpr uint64_t kLongestBurst = 256;
  static constexpr Duration kLongestPacingGap = 2ms;
  static constexpr Duration kWithinBurst = 4us;

  Duration usual_;
  Duration current_;
  Instant busy_at_ = kLongAgo;
  uint64_t packets_ = 0;
  uint64_t packets_before_burst_ = 0;
  uint64_t paced_bursts_ = 0;
};

}  // namespace fanfare::detail
