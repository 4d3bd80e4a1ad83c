#include <fanfare/devices.h>

#include "transport/net/interface.h"
#include "transport/verbs/survey.h"

namespace fanfare {

std::vector<DevicePort> devices() {
  std::vector<DevicePort> ports;
  for (const verbs::SurveyedPort& port : verbs::survey_ports()) {
    ports.push_back({.device = port.device,
                     .port = port.number,
                     .state = port.state,
                     .link_layer = port.infiniband ? LinkLayer::kInfiniBand : LinkLayer::kEthernet,
                     .rate_gbps = port.rate_gbps,
                     .mtu = port.mtu,
                     .gids = port.gids,
                     .numa_node = port.numa_node,
                     .interface = port.interface(),
                     .ud_multicast = port.ud_multicast,
                     .max_groups = port.max_groups});
    for (const verbs::PortAddress& address : port.addresses)
      ports.back().addresses.push_back(net::to_string(address.ipv4));
  }
  return ports;
}

}  // namespace fanfare
