#pragma once

#include <string>
#include <vector>

#include "transport/net/absent.h"
#include "transport/transport.h"

namespace fanfare {

std::unique_ptr<Transport> open_xdp_transport(const Config& config, const RailConfig& rail, IfAbsent if_absent);

namespace xdp {

// All that would stop the rail from opening now, each with its cure. It attaches nothing, so traffic is undisturbed.
std::vector<std::string> find_problems(const RailConfig& rail);

}  // namespace xdp
}  // namespace fanfare
