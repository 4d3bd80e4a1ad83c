#include <fanfare/devices.h>

#include <algorithm>
#include <iostream>
#include <sstream>
#include <utility>

#include "config/text.h"
#include "tools/cli/command_line.h"
#include "tools/cli/table.h"
#include "tools/doctor/commands.h"
#include "transport/net/interface.h"

namespace fanfare::cli {
namespace {

void add_list(Table& rows, std::string label, const std::vector<std::string>& values) {
  if (values.empty()) rows.push_back({label, "none"});
  for (const std::string& value : values) rows.push_back({std::exchange(label, {}), value});
}

// A DevicePort names one interface, but a port with VLANs or partitions has several.
std::vector<std::string> addresses_of(const DevicePort& port) {
  std::vector<std::string> addresses = port.addresses;
  for (const net::Interface& interface : net::list_interfaces()) {
    if (interface.name == port.interface) continue;
    const std::string address = net::to_string(interface.address);
    std::replace(addresses.begin(), addresses.end(), address, address + " on " + printable(interface.name));
  }
  return addresses;
}

std::string describe(const DevicePort& port) {
  const std::string title = printable(port.device) + " port " + std::to_string(port.port) + ": " + port.state + "\n";
  if (port.mtu == 0) return title + "  Give this user access to /dev/infiniband to see more.\n";

  std::ostringstream rate;
  rate << port.rate_gbps << " Gb/s";
  Table rows{{"link layer", port.link_layer == LinkLayer::kInfiniBand ? "InfiniBand" : "Ethernet"},
             {"rate", port.rate_gbps > 0 ? rate.str() : "unknown"},
             {"MTU", std::to_string(port.mtu)},
             {"UD multicast",
              port.ud_multicast ? std::to_string(port.max_groups) + " groups" : "none, so a verbs rail cannot use it"},
             {"NUMA node", port.numa_node >= 0 ? std::to_string(port.numa_node) : "unknown"},
             {"interface", port.interface.empty() ? "none" : printable(port.interface)}};
  add_list(rows, "addresses", addresses_of(port));
  add_list(rows, "GIDs", port.gids);
  return title + format_table(rows, "  ");
}

}  // namespace

int run_devices(const std::vector<std::string>& args) {
  const CommandLine line{"devices", "Lists this host's HCA ports.", "fanfare devices"};
  if (!line.parse(args)) return kDone;

  const std::vector<DevicePort> ports = devices();
  if (ports.empty()) {
    std::cout << "No RDMA device. If this host has one, load its driver and install ibverbs-providers.\n";
  }
  for (const DevicePort& port : ports) std::cout << (&port == ports.data() ? "" : "\n") << describe(port);
  return kDone;
}

}  // namespace fanfare::cli
