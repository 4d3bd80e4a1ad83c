// The transport contract, between two hosts and in one direction. A network may lose datagrams, so a check repeats its
// samples, in the same bursts, until each has arrived once. One that never does, or arrives damaged, fails the check.
#pragma once

#include <string_view>

#include "tools/qualify/session.h"

namespace fanfare::qualify {

struct CheckResult {
  std::string_view name;
  std::string_view claim;  // What a pass shows.
  bool passed = true;
  uint64_t sent = 0;
  uint64_t arrived = 0;
  uint64_t damaged = 0;
};

// From this host to the other, which must call it too. Throws bench::Stopped.
std::vector<CheckResult> check_contract(Session& session);

}  // namespace fanfare::qualify
