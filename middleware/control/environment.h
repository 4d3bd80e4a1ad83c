#pragma once

#include <functional>
#include <optional>
#include <string>

#include "middleware/wire/packets.h"
#include "transport/clock.h"

namespace fanfare {

// What a node takes from the world, beside its transports. The defaults are the real one.
struct Environment {
  std::function<Instant()> now = Clock::now;
  std::optional<uint64_t> seed;     // For ids. By default the kernel's entropy.
  Mark origin{0, 1};                // Where its streams start.
  std::optional<std::string> host;  // By default the real ones.
  std::optional<uint32_t> pid;
  bool pretouch = true;

  // Without threads, nothing runs and nothing waits: the owner steps the control side and polls each rail.
  bool threads = true;
};

}  // namespace fanfare
