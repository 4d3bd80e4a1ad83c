// The XDP program. It is short enough to assemble here, so building Fanfare needs no BPF compiler.
#pragma once

#include <linux/bpf.h>

#include <cstdint>
#include <vector>

namespace fanfare::xdp {

// A destination that a node takes from the kernel. The address and port are in network order.
struct Claim {
  uint32_t address = 0;
  uint16_t port = 0;
  uint16_t owner = 0;
};

struct MapDescriptors {
  int owners;   // Queue to the uint16_t that names its owner.
  int claims;   // Claim to the longest IP packet that the owner's frames hold, as a uint32_t.
  int sockets;  // Queue to AF_XDP socket.
};

// Gives a queue's socket the whole, plain IPv4 UDP packets that its owner has claimed. The kernel gets all the rest.
std::vector<bpf_insn> assemble(const MapDescriptors& maps);

}  // namespace fanfare::xdp
