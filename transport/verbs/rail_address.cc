#include "transport/verbs/rail_address.h"

#include "transport/net/absent.h"
#include "transport/net/interface.h"
#include "transport/verbs/survey.h"

namespace fanfare::verbs {
namespace {

RailConfig with_interface_of_device(RailConfig rail) {
  std::string idle;
  for (const SurveyedPort& port : survey_ports()) {
    if (rail.device.empty() ? !port.ud_multicast : port.device != rail.device || port.number != rail.port) continue;
    if (!port.addresses.empty()) {
      rail.interface = port.interface();
      return rail;
    }
    idle = port.device + "/" + std::to_string(port.number) + " is " + port.state;
  }
  if (idle.empty())
    throw Absent("no HCA port fits the rail's `device` and `port`. `fanfare devices` lists this host's");
  throw PortDown(idle + " and has no IPv4 address. Bring its interface up with one, or use `join: direct`");
}

net::Interface require_interface(const RailConfig& rail) try {
  return net::require_interface(names_interface(rail) ? rail : with_interface_of_device(rail));
} catch (const Absent& error) {
  for (const SurveyedPort& port : survey_ports()) {
    if (!port.infiniband || !port.interfaces.empty()) continue;
    throw Absent(error.what() + (". " + port.device) +
                 " has no IPoIB address: run `modprobe ib_ipoib` and give it one, or use `join: direct`");
  }
  throw;
}

}  // namespace

CmBinding bind_rail(const RailConfig& rail) {
  const net::Interface interface = require_interface(rail);
  if (!interface.up()) throw PortDown(net::why_down(interface));
  try {
    if (!interface.loopback) return CmBinding{interface.address};
  } catch (const PortDown&) {
    // A RoCE port gets its GIDs a moment after its interface comes up.
    for (const SurveyedPort& port : survey_ports()) {
      if (port.has_interface(interface.name) || (!port.infiniband && port.interfaces.empty())) throw;
    }
  }
  const std::string text =
      interface.name + " does not belong to an RDMA device. Name an interface that `fanfare devices` lists";
  if (interface.loopback) throw Error(text);
  throw Absent(text);  // A card's RDMA driver can load after its network driver.
}

PortChoice choose_directly(const RailConfig& rail) {
  if (rail.device.empty()) throw ConfigError("`join: direct` needs the rail's `device`. `fanfare devices` lists them");
  PortChoice choice{.device = rail.device, .number = rail.port};
  if (names_interface(rail)) choice.ipv4 = net::require_interface(rail).address;
  return choice;
}

}  // namespace fanfare::verbs
