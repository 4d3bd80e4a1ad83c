// Times the silence of a publisher on this host, whose primary rail writes a pulse into the log's header at each
// heartbeat. No other thread reads that log, so the subscriber's own does this.
#pragma once

#include "middleware/timeliness/confirmation.h"
#include "middleware/timeliness/promise.h"
#include "middleware/wire/packets.h"

namespace fanfare {

class PulseWatch {
 public:
  // The promise must have a heartbeat interval.
  PulseWatch(const TopicConfig& topic, Promise promise, Instant born, Instant now)
      : suspect_after_(promise.silence(topic.suspect_after)),
        vanish_after_(promise.silence(effective_vanish_after(topic))),
        promise_(promise),
        born_(born),
        alive_at_(now),
        looked_at_(now) {}

  // `pulse` is the stream's age at the last one. Neither it nor `head` is trusted. Returns when to look again.
  Instant look(uint64_t pulse, Position head, Instant now) {
    now = std::max(now, looked_at_);
    const Instant pulsed_at = born_ + Duration{pulse % wire::kPositionLimit};
    if (std::exchange(pulse_, pulse) != pulse) alive_at_ = std::clamp(pulsed_at, alive_at_, now);
    if (std::exchange(head_, head) != head) alive_at_ = std::max(alive_at_, looked_at_);
    looked_at_ = now;

    vanished_ = vanishing_.confirms(after(alive_at_, vanish_after_), vanish_after_, now, now);
    silent_ = silence_.confirms(after(alive_at_, suspect_after_), suspect_after_, now, now);
    // A pulse wakes nobody, so its return must be looked for.
    return std::min({silence_.due(), vanishing_.due(), silent_ || vanished_ ? promise_.next_beat(now) : kEndOfTime});
  }

  bool is_silent() const { return silent_; }
  bool has_vanished() const { return vanished_; }

 private:
  Duration suspect_after_;
  Duration vanish_after_;
  Promise promise_;
  Instant born_;
  Instant alive_at_;
  Instant looked_at_;
  uint64_t pulse_ = 0;
  Position head_ = 0;
  Confirmation silence_;
  Confirmation vanishing_;
  bool silent_ = false;
  bool vanished_ = false;
};

}  // namespace fanfare
