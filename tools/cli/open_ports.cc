#include "tools/cli/open_ports.h"

#include <vector>

#include "config/effective.h"
#include "config/units.h"
#include "tools/cli/table.h"

namespace fanfare::cli {
namespace {

constexpr const char* kRoceV2Port = "4791";
constexpr const char* kThisHost = "this host";
constexpr const char* kEphemeral = "ephemeral";

// There are two where a domain's groups wrap around the end of the default range.
std::vector<std::string> group_ranges(const Config& config, const TopicMap& topics) {
  std::vector<std::string> ranges;
  uint32_t first = topics.directory_group().ipv4;
  uint32_t last = first;
  const auto end_range = [&] { ranges.push_back(format_ipv4(first) + (last == first ? "" : '-' + format_ipv4(last))); };
  for (uint32_t bucket = 0; bucket < config.groups; ++bucket) {
    const uint32_t address = topics.group(bucket).ipv4;
    if (address != last + 1) {
      end_range();
      first = address;
    }
    last = address;
  }
  end_range();
  return ranges;
}

struct PortList {
  void add_rail(const std::string& index, const RailConfig& rail);
  void add_metrics(const ListenAddress& listen);

  std::vector<std::string> groups;
  Table table{{"RAIL", "PROTOCOL", "PORTS", "TO", "FOR"}};
  std::string notes;
};

void PortList::add_rail(const std::string& index, const RailConfig& rail) {
  const bool verbs = rail.transport == TransportKind::kVerbs;
  const std::string subject = "# Rail " + index;
  if (!verbs && (rail.interface == "lo" || (rail.interface.empty() && rail.subnet.empty()))) {
    notes += subject + " is on loopback, so no other host uses its ports.\n";
    return;
  }
  if (verbs && rail.hop_limit == 0) {
    notes += "# Warning: rail " + index + " will not open, because an HCA cannot keep packets on its host;" +
             " raise hop_limit to 1.\n";
  }

  if (!rail.peers.empty()) {
    table.push_back(
        {index, "UDP", format_port_range(parse_port_range(effective_unicast_port(rail))), kThisHost, "everything"});
    return;
  }

  const std::string group_port = verbs ? kRoceV2Port : std::to_string(rail.udp_port);
  for (const std::string& range : groups) table.push_back({index, "UDP", group_port, range, "multicast"});
  if (!verbs && rail.hop_limit == 0) {
    notes += subject + " has hop_limit 0, so it reaches no other host. Its own multicast still meets the firewall.\n";
    return;
  }

  std::string unicast_ports = kRoceV2Port;
  if (verbs) {
    notes += subject + " needs these only on RoCE v2, where an HCA's UDP meets switches' rules but not the host's.\n";
  } else if (rail.unicast_port.empty()) {
    unicast_ports = kEphemeral;
    notes += subject + " takes any port of net.ipv4.ip_local_port_range. Set unicast_port to open only a few.\n";
  } else {
    unicast_ports = format_port_range(parse_port_range(rail.unicast_port));
  }
  table.push_back({index, "UDP", unicast_ports, kThisHost, "statuses, NAKs and repairs"});
  table.push_back({index, "IGMP", "-", "224.0.0.0/4", "the switch's queries"});
}

void PortList::add_metrics(const ListenAddress& listen) {
  const bool any_address = listen.host == "0.0.0.0" || listen.host == "[::]" || listen.host == "::";
  table.push_back({"-", "TCP", listen.ports.first == 0 ? kEphemeral : format_port_range(listen.ports),
                   any_address ? kThisHost : listen.host, "metrics"});
}

}  // namespace

std::string describe_open_ports(const Config& config, const TopicMap& topics) {
  PortList list{.groups = group_ranges(config, topics)};
  const std::vector<RailConfig> rails = effective_rails(config);
  for (size_t index = 0; index < rails.size(); ++index) list.add_rail(std::to_string(index), rails[index]);
  if (!config.metrics.listen.empty()) list.add_metrics(parse_listen_address(config.metrics.listen));
  if (list.table.size() == 1) return "\n# There are no ports to open.\n" + list.notes;
  return "\n# Ports to open in each host's firewall.\n" + format_table(list.table, "#   ") + list.notes;
}

}  // namespace fanfare::cli
