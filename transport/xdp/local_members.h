#pragma once

#include <cstdint>
#include <map>

namespace fanfare::xdp {

// How many sockets on this host have joined each IPv4 group on the interface.
std::map<uint32_t, int> count_local_members(int interface_index);

}  // namespace fanfare::xdp
