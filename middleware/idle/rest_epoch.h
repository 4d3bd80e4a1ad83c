// A number in each of a rail's control packets, which changes when the rail has ended a rest without its peer's
// confirmation. Peers then check every stream that they rest with this node. As a state it survives any loss.
#pragma once

#include <cstdint>

#include "transport/clock.h"

namespace fanfare {

class RestEpoch {
 public:
  uint16_t get() const { return value_; }  // Never 0, which release 1.0 sends.

  // It changes twice, because a packet from before the first change may be overtaken by it and start a rest anew.
  void renew() { changes_due_ = 2; }

  // Call before each announcement.
  void advance(Instant now) {
    if (changes_due_ == 0 || now < changed_at_ + kShortestEpoch) return;
    --changes_due_;
    changed_at_ = now;
    value_ = static_cast<uint16_t>(value_ % UINT16_MAX + 1);
  }

 private:
  static constexpr Duration kShortestEpoch = std::chrono::milliseconds{500};

  uint16_t value_ = 1;
  uint8_t changes_due_ = 0;
  Instant changed_at_;
};

}  // namespace fanfare
