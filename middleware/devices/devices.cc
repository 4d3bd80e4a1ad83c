#include <fanfare/devices.h>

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
                     .interface = port.interface,
                     .addresses = port.addresses,
                     .ud_multicast = port.ud_multicast,
                     .max_groups = port.max_groups});
  }
  return ports;
}

}  // namespace fanfare
