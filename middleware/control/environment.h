#pragma once

#include <functional>
#include <optional>
#include <string>

#include "middleware/local/rendezvous.h"
#include "middleware/reliability/table_sizes.h"
#include "transport/clock.h"

namespace fanfare {

// What a node takes from the outside world, besides its transports. The defaults are the real environment.
struct Environment {
  std::function<Instant()> now = Clock::now;
  // What to add to `now` for the time since 1970.
  std::function<Duration()> wall_clock_base = [] {
    return std::chrono::system_clock::now().time_since_epoch() - Clock::now().time_since_epoch();
  };
  std::optional<uint64_t> seed;     // For ids. By default the kernel's entropy.
  Mark origin{0, 1};                // Where its streams start.
  std::optional<std::string> host;  // By default the real ones.
  std::optional<uint32_t> pid;
  RendezvousFactory rendezvous;  // By default Unix sockets.
  TableSizes tables;
  bool pretouch = true;

  // Called before a stream's memory is mapped. It may throw Error or take its time, as the kernel may.
  std::function<void()> before_mapping = [] {};

  // Without threads, nothing runs and nothing waits: the owner steps the control side and polls each rail.
  bool threads = true;
};

}  // namespace fanfare
