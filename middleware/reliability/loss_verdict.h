// Decides whether a range that one rail has given up is a loss that the publisher must hear of. It is not if another
// rail brings it after all, or if it only moves a late joiner's start. The subscriber finds that out when it reads, but
// a close must not have to wait for a subscriber that is not polling.
#pragma once

#include "middleware/reliability/recv_stream.h"

namespace fanfare {

class LossVerdict {
 public:
  LossVerdict(const RecvStream& recv_stream, RailWindow& rail_window)
      : recv_stream_(recv_stream), rail_window_(rail_window) {}

  // Before the window shows the range as skipped. `started` is the stream's `has_started`.
  void on_giving_up(Range range, bool started, Instant now);

  // Returns when to call again.
  Instant on_timer(Instant now) { return unsettled_.empty() ? kEndOfTime : settle(now); }

  // What a status may call received: nothing from an unsettled range on. Read `Inflow::has_lost` after it.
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
