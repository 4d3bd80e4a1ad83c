// Decides whether a range that one rail has given up is a loss that the publisher must be told of. It is not a loss if
// another rail delivers the range, or if it only moves a late joiner's start. The subscriber learns this when it reads,
// but a close must not have to wait for a subscriber that is not polling.
#pragma once

#include "middleware/reliability/recv_stream.h"

namespace fanfare {

class LossVerdict {
 public:
  LossVerdict(const RecvStream& recv_stream, RailWindow& rail_window)
      : recv_stream_(recv_stream), rail_window_(rail_window) {}

  // Call before the window shows the range as skipped. `started` is the stream's `has_started`.
  void on_giving_up(Range range, bool started, Instant now);

  // Returns when to call again.
  Instant on_timer(Instant now) { return unsettled_.empty() ? kEndOfTime : settle(now); }

  // What a status may report as received: nothing from an unsettled range on. Read `RecvStream::has_lost` after it.
  Position received() const;

 private:
  Instant settle(Instant now);

  const RecvStream& recv_stream_;
  RailWindow& rail_window_;
  Range unsettled_;
  bool started_ = false;
  Instant since_;
};

}  // namespace fanfare
