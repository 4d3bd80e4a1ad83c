#pragma once

#include "tests/support/sim/network.h"

namespace fanfare::sim {

// One line for a person. Streams are named by their first four digits.
std::string describe(const Packet& packet);
std::string describe_stream(uint64_t stream);

}  // namespace fanfare::sim
