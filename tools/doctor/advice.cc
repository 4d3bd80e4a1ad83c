#include "tools/doctor/advice.h"

#include "config/effective.h"
#include "transport/check_xdp.h"
#include "transport/net/socket.h"

namespace fanfare::doctor {
namespace {

void advise_packet_size(const RailConfig& rail, uint32_t largest, const std::string& others, Findings& findings) {
  if (largest <= effective_packet_size(rail)) return;
  findings.push_back({Verdict::kOk, "`packet_size: " + std::to_string(largest) +
                                        "` would fill the port, and carry a backlog in fewer packets. Set it on every "
                                        "host if " +
                                        others + " take it, which doctors on two hosts then test"});
}

}  // namespace

void advise_on_port(const RailConfig& rail, const DevicePort& port, Findings& findings) {
  const bool roce = port.link_layer == LinkLayer::kEthernet;
  advise_packet_size(rail, port.mtu, roce ? "all their ports and the switches" : "all their ports and the groups",
                     findings);
  if (!roce || rail.traffic_class != 0 || rail.service_level.value_or(0) != 0) return;
  findings.push_back({Verdict::kOk,
                      "`traffic_class` is 0, which switches usually put in a lossy queue. If the network has a "
                      "lossless class for RoCE, set its DSCP times 4, such as 104 for DSCP 26"});
}

void advise_on_interface(const RailConfig& rail, const net::Interface& interface, Findings& findings) {
  if (interface.loopback || interface.mtu < net::kIpAndUdpHeaderBytes) return;
  const uint32_t limit = rail.transport == TransportKind::kXdp ? kMaxXdpPacketBytes : limits::kMaxPacketBytes;
  advise_packet_size(rail, std::min(interface.mtu - net::kIpAndUdpHeaderBytes, limit),
                     "all their ports and the switches", findings);
}

}  // namespace fanfare::doctor
