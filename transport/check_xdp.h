#pragma once

#include <fanfare/config.h>

#include <string>
#include <vector>

namespace fanfare {

// What one XDP frame holds, for a build with or without the transport.
inline constexpr uint32_t kMaxXdpPacketBytes = 3798;

// All that would stop this XDP rail from opening now, each with its cure: the kernel, capabilities, locked memory, the
// card, another program on it, a queue that has an owner, or a build without XDP. It disturbs no traffic.
std::vector<std::string> check_xdp(const RailConfig& rail);

}  // namespace fanfare
