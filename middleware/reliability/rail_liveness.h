// Lets one rail learn whether another rail's thread is running. A rail that brings nothing looks the same whether its
// port has failed or its thread is off its core, and only the first is the network's doing.
#pragma once

#include <array>

#include "config/limits.h"
#include "middleware/reliability/timing.h"
#include "middleware/sync/shared.h"
#include "middleware/sync/sleep.h"

namespace fanfare {

class RailLiveness {
 public:
  RailLiveness(Waker& waker, Instant now) : polled_at_(now), waker_(waker) {}

  // The rail's own thread, once it has read what had arrived by `now`.
  void on_poll(Instant now) { polled_at_.set(now); }
  Instant poll_due() const {
    Instant probed_at = kLongAgo;
    for (const Probe& probe : probes_) probed_at = std::max(probed_at, probe.at.get());
    return polled_at() <= probed_at ? probed_at + 1ns : kEndOfTime;
  }

  // Any thread. A probed rail polls as soon as it can, even with nothing to read.
  Instant polled_at() const { return polled_at_.get(); }
  void probe(size_t from_rail, Instant now) {
    probes_[from_rail].at.set(now);
    waker_.wake();
  }

  // The control thread sets it.
  Shared<bool> out_of_service;

 private:
  struct Probe {
    Shared<Instant> at{kLongAgo};
  };

  Shared<Instant> polled_at_;
  std::array<Probe, limits::kRails> probes_;  // Each written by the rail of that index, and its own by subscribers.
  Waker& waker_;
};

}  // namespace fanfare
