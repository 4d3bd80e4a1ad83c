// This host's HCA ports, for people and tools. Any thread; it asks the kernel, so it can wait.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace fanfare::verbs {

struct PortAddress {
  std::string interface;
  uint32_t ipv4 = 0;  // In host order.
};

struct SurveyedPort {
  bool has_interface(const std::string& name) const {
    return std::find(interfaces.begin(), interfaces.end(), name) != interfaces.end();
  }

  // That of its first address, or else its own. Empty if it has none.
  std::string interface() const {
    if (!addresses.empty()) return addresses.front().interface;
    return interfaces.empty() ? "" : interfaces.front();
  }

  std::string device;
  uint8_t number = 1;
  std::string state;
  bool infiniband = true;
  double rate_gbps = 0;
  uint32_t mtu = 0;
  std::vector<std::string> gids;  // Each with its index and, on RoCE, its version.
  int numa_node = -1;
  std::vector<std::string> interfaces;  // The port's own, then those on top of it, such as VLANs.
  std::vector<PortAddress> addresses;   // Link-local ones come last.
  bool ud_multicast = false;
  uint32_t max_groups = 0;
};

std::vector<SurveyedPort> survey_ports();

}  // namespace fanfare::verbs
