#include "transport/verbs/survey.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <map>

#include "transport/verbs/cm_binding.h"
#include "transport/verbs/port.h"

namespace fanfare::verbs {
namespace {

std::string state_name(ibv_port_state state) {
  switch (state) {
    case IBV_PORT_ACTIVE:
      return "active";
    case IBV_PORT_INIT:
      return "initializing";
    case IBV_PORT_ARMED:
      return "armed";
    default:
      return "down";
  }
}

double rate_gbps(const ibv_port_attr& port) {
  const std::map<int, double> lanes{{1, 1}, {2, 4}, {4, 8}, {8, 12}, {16, 2}};
  const std::map<int, double> lane_gbps{{1, 2.5}, {2, 5}, {4, 10}, {8, 10}, {16, 14}, {32, 25}, {64, 50}, {128, 100}};
  if (!lanes.contains(port.active_width) || !lane_gbps.contains(port.active_speed)) return 0;
  return lanes.at(port.active_width) * lane_gbps.at(port.active_speed);
}

void add_gids(SurveyedPort& port, ibv_context* context) {
  for (const ibv_gid_entry& entry : gid_table(context, port.number)) {
    std::string text = "[" + std::to_string(entry.gid_index) + "] " + to_string(from_verbs(entry.gid));
    if (entry.gid_type == IBV_GID_TYPE_ROCE_V1) text += " (RoCE v1)";
    if (entry.gid_type == IBV_GID_TYPE_ROCE_V2) text += " (RoCE v2)";
    port.gids.push_back(text);
    std::array<char, IF_NAMESIZE> name{};
    if (port.interface.empty() && entry.ndev_ifindex != 0 && ::if_indextoname(entry.ndev_ifindex, name.data())) {
      port.interface = name.data();
    }
  }
}

void add_ports(std::vector<SurveyedPort>& ports, const std::string& device) {
  const Context context = open_device(device);
  ibv_device_attr limits{};
  if (!context || ibv_query_device(context.get(), &limits) != 0) {
    ports.push_back({.device = device, .state = "inaccessible"});
    return;
  }
  for (int number = 1; number <= limits.phys_port_cnt; ++number) {
    ibv_port_attr attributes{};
    if (ibv_query_port(context.get(), static_cast<uint8_t>(number), &attributes) != 0) continue;
    ports.push_back({.device = device,
                     .number = static_cast<uint8_t>(number),
                     .state = state_name(attributes.state),
                     .infiniband = attributes.link_layer != IBV_LINK_LAYER_ETHERNET,
                     .rate_gbps = rate_gbps(attributes),
                     .mtu = mtu_bytes(attributes.active_mtu),
                     .numa_node = numa_node(*context->device),
                     .ud_multicast = has_ud_multicast(*context->device, limits),
                     .max_groups = static_cast<uint32_t>(limits.max_mcast_grp)});
    add_gids(ports.back(), context.get());
  }
}

// Only rdma_cm knows which port an IPoIB address belongs to, and it tells by binding to it.
void add_address(std::vector<SurveyedPort>& ports, const std::string& interface, in_addr address) {
  std::optional<PortChoice> bound;
  try {
    bound = CmBinding{ntohl(address.s_addr)}.port();
  } catch (const Error&) {
    bound.reset();  // Most interfaces have no HCA, and a RoCE port is known by its GIDs anyway.
  }
  for (SurveyedPort& port : ports) {
    if (bound ? bound->device != port.device || bound->number != port.number : port.interface != interface) continue;
    if (port.interface.empty()) port.interface = interface;
    std::array<char, INET_ADDRSTRLEN> text{};
    port.addresses.emplace_back(::inet_ntop(AF_INET, &address, text.data(), text.size()));
  }
}

}  // namespace

std::vector<SurveyedPort> survey_ports() {
  std::vector<SurveyedPort> ports;
  for (const std::string& device : device_names()) add_ports(ports, device);

  ifaddrs* first = nullptr;
  if (ports.empty() || ::getifaddrs(&first) != 0) return ports;
  const Handle<ifaddrs, ::freeifaddrs> addresses{first};
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    if ((entry->ifa_flags & IFF_LOOPBACK) != 0) continue;
    add_address(ports, entry->ifa_name, reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr);
  }
  return ports;
}

}  // namespace fanfare::verbs
