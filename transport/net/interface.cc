#include "transport/net/interface.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <string_view>
#include <utility>

#include "transport/net/absent.h"
#include "transport/net/socket.h"

namespace fanfare::net {
namespace {

struct Subnet {
  uint32_t address = 0;
  uint32_t mask = 0;

  bool contains(uint32_t host) const { return host != 0 && ((host ^ address) & mask) == 0; }
};

Subnet parse_subnet(const std::string& text) {
  const size_t slash = text.find('/');
  const char* const end = text.data() + text.size();
  in_addr address{};
  unsigned bits = 0;
  if (slash == std::string::npos || inet_pton(AF_INET, text.substr(0, slash).c_str(), &address) != 1 ||
      std::from_chars(&text[slash + 1], end, bits) != std::from_chars_result{end, std::errc{}} || bits > 32) {
    throw ConfigError("subnet: '" + text + "' is not an IPv4 subnet; write it like 10.2.0.0/24");
  }
  return {ntohl(address.s_addr), static_cast<uint32_t>(~uint64_t{0} << (32 - bits))};
}

Interface describe_link(const ifaddrs& entry, const Descriptor& socket) {
  const auto& link = *reinterpret_cast<const sockaddr_ll*>(entry.ifa_addr);
  Interface interface;
  interface.name = interface.label = entry.ifa_name;
  interface.index = link.sll_ifindex;
  interface.ethernet = link.sll_hatype == ARPHRD_ETHER;
  interface.loopback = (entry.ifa_flags & IFF_LOOPBACK) != 0;
  interface.enabled = (entry.ifa_flags & IFF_UP) != 0;
  interface.carrier = (entry.ifa_flags & IFF_RUNNING) != 0;
  if (interface.ethernet) std::copy_n(link.sll_addr, interface.mac.size(), interface.mac.begin());
  ifreq request{};
  interface.name.copy(request.ifr_name, IFNAMSIZ - 1);
  if (ioctl(socket.get(), SIOCGIFMTU, &request) == 0) interface.mtu = request.ifr_mtu;
  return interface;
}

bool has_family(const ifaddrs& entry, int family) {
  return entry.ifa_addr != nullptr && entry.ifa_addr->sa_family == family;
}

// An address may be listed under a label, such as eth0:1.
std::string_view link_name(std::string_view label) { return label.substr(0, label.find(':')); }

// Linux lists addresses of host and link scope first, and getifaddrs does not give the scope. But the source that the
// kernel picks for a routable group is global if any is. Connecting sends nothing. Returns 0 if the interface is down.
uint32_t multicast_source(const Interface& interface) {
  constexpr Endpoint kRoutableGroup{0xefc0'0000, 1};
  const Descriptor socket = open_udp_socket();
  const ip_mreqn device{.imr_ifindex = interface.index};
  if (setsockopt(socket.get(), IPPROTO_IP, IP_MULTICAST_IF, &device, sizeof device) != 0) return 0;
  sockaddr_in name = kRoutableGroup.name();
  socklen_t size = sizeof name;
  if (connect(socket.get(), reinterpret_cast<sockaddr*>(&name), size) != 0) return 0;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&name), &size);
  return Endpoint::of(name).address;
}

// Loopback keeps its first address, because a global one there is a service's, which other hosts can reach.
Interface choose_address(const std::vector<Interface>& fitting) {
  if (fitting.size() == 1 || fitting.front().loopback) return fitting.front();
  constexpr Subnet kLinkLocal{0xa9fe'0000, 0xffff'0000};  // `ip address add` gives these global scope too.
  const uint32_t global = multicast_source(fitting.front());
  const auto rank = [&](const Interface& interface) {
    return std::pair{kLinkLocal.contains(interface.address), interface.address != global};
  };
  return *std::min_element(fitting.begin(), fitting.end(),
                           [&](const Interface& a, const Interface& b) { return rank(a) < rank(b); });
}

}  // namespace

std::vector<Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw_system_error("cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner{first, freeifaddrs};
  const Descriptor socket = open_udp_socket();

  std::vector<Interface> interfaces;
  for (const ifaddrs* link = first; link != nullptr; link = link->ifa_next) {
    if (!has_family(*link, AF_PACKET)) continue;
    Interface interface = describe_link(*link, socket);
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (!has_family(*entry, AF_INET) || link_name(entry->ifa_name) != interface.name) continue;
      interface.address = ntohl(reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr);
      interface.label = entry->ifa_name;
      interfaces.push_back(interface);
    }
    if (interface.address == 0) interfaces.push_back(interface);
  }
  return interfaces;
}

std::optional<Interface> find_interface(const RailConfig& rail) {
  const bool by_name = !rail.interface.empty();
  const bool by_subnet = !rail.subnet.empty();
  const Subnet subnet = by_subnet ? parse_subnet(rail.subnet) : Subnet{};
  std::vector<Interface> fitting;
  for (const Interface& interface : list_interfaces()) {
    if (by_name && interface.name != rail.interface && interface.label != rail.interface) continue;
    if (by_subnet && !subnet.contains(interface.address)) continue;
    if (by_name || by_subnet || interface.loopback) fitting.push_back(interface);
  }
  if (fitting.empty()) return std::nullopt;
  return choose_address(fitting);
}

Interface require_interface(const RailConfig& rail) {
  if (auto found = find_interface(rail)) return *found;
  std::string text = "no network interface";
  if (!rail.interface.empty()) text += " named '" + rail.interface + "'";
  text += rail.subnet.empty() ? " exists" : " has an address in " + rail.subnet;
  const char* separator = "; set the rail's `interface` or `subnet` to one of: ";
  for (const Interface& interface : list_interfaces()) {
    text += std::exchange(separator, ", ") + interface.label;
    if (interface.address != 0) text += " (" + to_string(interface.address) + ")";
  }
  throw Absent(text);
}

std::string name_of(const RailConfig& rail, const std::optional<Interface>& found) {
  if (!rail.interface.empty()) return rail.interface;
  return found ? found->name : rail.subnet;
}

std::string why_down(const Interface& interface) {
  const std::string& name = interface.name;
  if (!interface.enabled) return name + " is down; bring it up with `ip link set " + name + " up`";
  if (!interface.carrier) return name + " has no carrier; check its cable and the switch port";
  if (interface.address == 0) return name + " has no IPv4 address; give it one with `ip address add`";
  return {};
}

std::string why_too_large(const Interface& interface, uint32_t packet_size) {
  const uint32_t needed = packet_size + kIpAndUdpHeaderBytes;
  if (needed <= interface.mtu) return {};
  return "packet_size " + std::to_string(packet_size) + " needs an MTU of " + std::to_string(needed) + ", but " +
         interface.name + " has " + std::to_string(interface.mtu) + "; raise the MTU, or set packet_size to " +
         std::to_string(std::max(interface.mtu, kIpAndUdpHeaderBytes) - kIpAndUdpHeaderBytes) + " on every host";
}

std::string to_string(uint32_t address) {
  const in_addr wire{htonl(address)};
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &wire, text.data(), text.size());
}

}  // namespace fanfare::net
