#pragma once

#include <fanfare/config.h>

#include <optional>
#include <string>

#include "transport/clock.h"

namespace fanfare {

// Medians for a small datagram that an adapter sends to itself.
struct LoopbackTimes {
  Duration posting{};
  Duration arrival{};  // From the start of posting until it has been polled.
};

struct DirectTrial {
  LoopbackTimes plain;
  LoopbackTimes direct;
};

// Runs the self-test of `mlx5_direct` on the rail's adapter, whether or not the rail has that setting, and times both
// ways to send. Nothing leaves the adapter. None unless the rail is on an mlx5 port that is up. Throws Error if the
// test fails.
std::optional<DirectTrial> try_direct_queues(const Config& config, const RailConfig& rail);

inline std::string describe(const DirectTrial& trial) {
  const auto both = [&](Duration LoopbackTimes::*time) {
    return std::to_string((trial.direct.*time).count()) + " ns against " + std::to_string((trial.plain.*time).count());
  };
  return "`mlx5_direct` passes its self-test. Beside plain verbs, it posts a datagram in " +
         both(&LoopbackTimes::posting) + ", and gets it back from the adapter in " + both(&LoopbackTimes::arrival);
}

}  // namespace fanfare
