// When an idle stream's sender may stop its heartbeats. It first offers that in a few of them, and each node that
// receives the stream accepts in a status.
#pragma once

#include <cstdint>

#include "transport/clock.h"

namespace fanfare {

class SenderRest {
 public:
  static constexpr Duration kIdleTime = std::chrono::seconds{2};  // Before a rest is offered.

  enum class State : uint8_t { kAwake, kOffered, kResting };

  // All that a heartbeat would have to report. The rest ends when any of it changes.
  struct Standing {
    uint64_t head = 0;
    uint32_t number = 0;
    uint8_t role = 0;
    bool may_rest = false;

    friend bool operator==(const Standing&, const Standing&) = default;
  };

  State state() const { return state_; }
  bool is_awake() const { return state_ == State::kAwake; }
  bool holds(const Standing& standing) const { return standing == standing_; }

  // Call for each heartbeat. Returns whether it offers the rest.
  bool on_heartbeat(const Standing& standing, Instant now) {
    if (standing != standing_ || !standing.may_rest) {
      standing_ = standing;
      since_ = now;
    } else if (is_awake() && now >= since_ + kIdleTime) {
      state_ = State::kOffered;
      offers_left_ = kOffers;
      ever_offered_ = true;
    }
    if (offers_left_ > 0) --offers_left_;
    return !is_awake();
  }

  // For a sender that is not awake. `accepted` says that no receiver needs anything more.
  void update(const Standing& standing, bool accepted) {
    state_ = standing != standing_ ? State::kAwake : accepted && offers_left_ == 0 ? State::kResting : State::kOffered;
  }

  bool ever_offered() const { return ever_offered_; }

 private:
  static constexpr uint8_t kOffers = 3;  // For listeners that the sender does not know of.

  State state_ = State::kAwake;
  uint8_t offers_left_ = 0;
  bool ever_offered_ = false;
  Standing standing_;
  Instant since_;
};

}  // namespace fanfare
