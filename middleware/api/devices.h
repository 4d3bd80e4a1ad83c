#pragma once

#include <fanfare/export.h>

#include <cstdint>
#include <string>
#include <vector>

namespace fanfare {

enum class LinkLayer { kInfiniBand, kEthernet };

// One port of an HCA.
struct DevicePort {
  std::string device;
  int port = 1;
  std::string state;  // Such as "active" or "down".
  LinkLayer link_layer = LinkLayer::kInfiniBand;
  double rate_gbps = 0;
  uint32_t mtu = 0;
  std::vector<std::string> gids;
  int numa_node = -1;  // -1 if unknown.
  std::string interface;
  std::vector<std::string> addresses;
  bool ud_multicast = false;  // False on iWARP, where Fanfare cannot run.
  uint32_t max_groups = 0;
};

// This host's HCA ports, or none. Any thread; it asks the kernel, so it can wait.
FANFARE_API std::vector<DevicePort> devices();

}  // namespace fanfare
