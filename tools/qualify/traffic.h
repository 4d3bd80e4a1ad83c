// The steps that run `fanfare bench`'s measurements, which verify every byte. The host that `plan` does not tell to
// serve measures, and the other returns no figures. Each throws bench::Stopped, or what a wrong message causes.
#pragma once

#include <fanfare/config.h>

#include "tools/bench/results.h"

namespace fanfare::qualify {

inline constexpr int kLossPercent = 5;

struct RepairResult {
  // Every message came, although packets to this host were dropped.
  bool passed() const { return dropped > 0 && repaired > 0 && (!figures.paced || figures.paced->lost == 0); }

  uint64_t packets = 0;  // That reached this host.
  uint64_t dropped = 0;
  uint64_t repaired = 0;
  bench::Result figures;
};

// Each host drops kLossPercent of what reaches it, in a wrapper around its own transport.
RepairResult run_with_loss(const Config& config, const bench::Plan& plan, uint64_t seed);

bench::Result run_fanfare(const Config& config, const bench::Plan& plan);
bench::Result run_bare(const Config& config, const bench::Plan& plan);

}  // namespace fanfare::qualify
