// One seed: a deployment under faults, then a healed network on which everything must catch up.
#pragma once

#include <ostream>

#include "tests/support/sim/process.h"

namespace fanfare::sim {

struct Outcome {
  std::string failure;  // Empty if the promise held.
  uint64_t digest = 0;
  uint64_t steps = 0;
};

// Adds the nodes' counters and the events seen to `totals`. `trace`, if given, gets each fault, packet and event.
Outcome run_seed(uint64_t seed, Totals& totals, std::ostream* trace = nullptr);

// The recovery paths that left no mark in `totals`.
std::vector<std::string> unreached_paths(const Totals& totals);

}  // namespace fanfare::sim
