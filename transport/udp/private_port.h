// The port that a rail sends from, and takes unicast on. Control side only. Each function throws Error.
#pragma once

#include <fanfare/config.h>

#include "transport/descriptor.h"

namespace fanfare::udp {

// Binds to the lowest free port of the rail's `unicast_port`, or else to one that the kernel chooses, and returns it.
// While the socket is open, no other can bind that port.
uint16_t bind_private_port(const Descriptor& socket, uint32_t address, const RailConfig& rail);

// Lets `socket` send from the port that `private_socket` holds. It receives nothing there.
void share_private_port(const Descriptor& socket, const Descriptor& private_socket, uint16_t port);

}  // namespace fanfare::udp
