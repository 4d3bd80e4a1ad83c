#include "transport/udp/private_port.h"

#include <cerrno>

#include "config/effective.h"
#include "config/units.h"
#include "transport/net/socket.h"

namespace fanfare::udp {
namespace {

// A socket bound to an unused group can share the private port without ever taking a reply from it.
constexpr uint32_t kUnusedGroup = INADDR_UNSPEC_GROUP;

void set_shareable(const Descriptor& socket, bool shareable) {
  net::set_option(socket, SOL_SOCKET, SO_REUSEADDR, int{shareable}, "cannot share a UDP port");
}

// `udp_port` may lie in net.ipv4.ip_local_port_range, so it is held while the kernel chooses.
uint16_t bind_any_port(const Descriptor& socket, uint32_t address, uint16_t udp_port) {
  const Descriptor placeholder = net::open_udp_socket();
  set_shareable(placeholder, true);
  net::bind_socket(placeholder, {INADDR_ANY, udp_port});
  return net::bind_socket(socket, {address, 0});
}

}  // namespace

uint16_t bind_private_port(const Descriptor& socket, uint32_t address, const RailConfig& rail) {
  // Free binding lets a node start while loopback is down.
  net::set_option(socket, IPPROTO_IP, IP_FREEBIND, 1, "cannot set IP_FREEBIND");
  const std::string range = effective_unicast_port(rail);
  if (range.empty()) return bind_any_port(socket, address, rail.udp_port);

  const PortRange ports = parse_port_range(range);
  for (uint32_t next = ports.first; next <= ports.last; ++next) {
    const auto port = static_cast<uint16_t>(next);
    if (net::try_bind(socket, {address, port})) return port;
    if (const int error = errno; error != EADDRINUSE) {
      throw Error("unicast_port: cannot bind UDP port " + std::to_string(port) + ": " + net::explain(error) +
                  (error == EACCES ? "; choose ports above 1023" : ""));
    }
  }
  throw Error("unicast_port: " + std::string{ports.first == ports.last ? "port " : "every port of "} +
              format_port_range(ports) +
              " is in use on this host, where each rail of each node takes one; widen the range here and in the "
              "firewall, or stop a program that `ss -uanp` lists");
}

// While the private socket is shareable, any user can bind its port and take its unicast. So it is only for this call.
void share_private_port(const Descriptor& socket, const Descriptor& private_socket, uint16_t port) {
  set_shareable(socket, true);
  set_shareable(private_socket, true);
  const int error = net::try_bind(socket, {kUnusedGroup, port}) ? 0 : errno;
  set_shareable(private_socket, false);
  if (error != 0) throw Error("cannot send from UDP port " + std::to_string(port) + ": " + net::explain(error));
}

}  // namespace fanfare::udp
