// Lets one rail learn whether another rail's thread is running. A rail that brings nothing looks the same whether its
// port has failed or its thread is off its core, and only the first is the network's doing.
#pragma once

#include "middleware/reliability/timing.h"
#include "middleware/sync/shared.h"
#include "middleware/sync/sleep.h"

namespace fanfare {

class RailLiveness {
 public:
  RailLiveness(Waker& waker, Instant now) : polled_at_(now), waker_(waker) {}

  // The rail's own thread.
  void on_poll(Instant now) { polled_at_.set(now); }
  Instant poll_due() const {
    const Instant probed_at = probed_at_.get();
    return polled_at() <= probed_at ? probed_at + 1ns : kEndOfTime;
  }

  // Any thread. A probed rail polls as soon as it can, even with nothing to read.
  Instant polled_at() const { return polled_at_.get(); }
  void probe(Instant now) {
    probed_at_.set(now);
    waker_.wake();
  }

 private:
  Shared<Instant> polled_at_;
  Shared<Instant> probed_at_{kLongAgo};
  Waker& waker_;
};

}  // namespace fanfare
