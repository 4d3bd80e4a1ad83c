#pragma once

#include <fanfare/config.h>

#include <string>
#include <vector>

namespace fanfare {

// All that would stop this XDP rail from opening now, each with its cure: the kernel, capabilities, locked memory, the
// card, another program on it, a queue that has an owner, or a build without XDP. It disturbs no traffic.
std::vector<std::string> check_xdp(const RailConfig& rail);

}  // namespace fanfare
