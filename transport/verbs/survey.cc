#include "transport/verbs/survey.h"

#include "transport/net/interface.h"
#include "transport/verbs/cm_binding.h"
#include "transport/verbs/port.h"
#include "transport/verbs/rate.h"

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

void add_interface(SurveyedPort& port, const std::string& name) {
  if (!name.empty() && !port.has_interface(name)) port.interfaces.push_back(name);
}

// The table also has entries of other network namespaces, whose interface indices mean something else here. So beyond
// the port's own interface, which comes first, one counts only if it has the entry's address.
void add_gids(SurveyedPort& port, ibv_context* context, const std::vector<PortAddress>& addresses) {
  for (const ibv_gid_entry& entry : gid_table(context, port.number)) {
    std::string text = "[" + std::to_string(entry.gid_index) + "] " + to_string(from_verbs(entry.gid));
    if (entry.gid_type == IBV_GID_TYPE_ROCE_V1) text += " (RoCE v1)";
    if (entry.gid_type == IBV_GID_TYPE_ROCE_V2) text += " (RoCE v2)";
    port.gids.push_back(text);
    const std::string interface = interface_of(entry);
    const auto is_entry = [&](const PortAddress& address) {
      return address.interface == interface && mapped_gid(address.ipv4) == from_verbs(entry.gid);
    };
    if (port.interfaces.empty() || std::any_of(addresses.begin(), addresses.end(), is_entry)) {
      add_interface(port, interface);
    }
  }
}

void add_ports(std::vector<SurveyedPort>& ports, const std::string& device, const std::vector<PortAddress>& addresses) {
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
    add_gids(ports.back(), context.get(), addresses);
  }
}

// Only rdma_cm knows which port an IPoIB address belongs to, and it tells by binding to it.
void add_address(std::vector<SurveyedPort>& ports, const PortAddress& address) {
  std::optional<PortChoice> bound;
  try {
    bound = CmBinding{address.ipv4}.port();
  } catch (const Error&) {
    bound.reset();  // Most interfaces have no HCA, and a RoCE port is known by its GIDs anyway.
  }
  for (SurveyedPort& port : ports) {
    if (bound ? bound->device != port.device || bound->number != port.number : !port.has_interface(address.interface)) {
      continue;
    }
    add_interface(port, address.interface);
    port.addresses.push_back(address);
  }
}

// None if the kernel will not list them: the ports are worth showing even so.
std::vector<PortAddress> host_addresses() try {
  std::vector<PortAddress> addresses;
  for (const net::Interface& interface : net::list_interfaces()) {
    if (interface.address != 0 && !interface.loopback) addresses.push_back({interface.name, interface.address});
  }
  std::stable_partition(addresses.begin(), addresses.end(), [](const auto& one) { return !is_link_local(one.ipv4); });
  return addresses;
} catch (const Error&) {
  return {};
}

}  // namespace

std::vector<SurveyedPort> survey_ports() {
  std::vector<SurveyedPort> ports;
  const std::vector<std::string> devices = device_names();
  if (devices.empty()) return ports;
  const std::vector<PortAddress> addresses = host_addresses();
  for (const std::string& device : devices) add_ports(ports, device, addresses);
  for (const PortAddress& address : addresses) add_address(ports, address);
  return ports;
}

}  // namespace fanfare::verbs
