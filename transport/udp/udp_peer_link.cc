#include "transport/udp/udp_peer_link.h"

#include <sys/random.h>

#include <set>

#include "config/effective.h"

namespace fanfare::udp {

UdpPeerLink::UdpPeerLink(const RailConfig& rail, const UdpTransport& transport)
    : transport_(transport),
      ports_(parse_port_range(effective_unicast_port(rail))),
      resolver_(rail.peers),
      socket_(transport.open_send_socket()) {
  if (!control_set_.try_add(transport.control_descriptor()) || !control_set_.try_add(doorbell_.descriptor()))
    net::throw_system_error("cannot fill an epoll set");
}

Instant UdpPeerLink::maintain(Instant now, std::vector<LinkEvent>& events) {
  doorbell_.clear();
  const Instant due = resolver_.run(now, events);
  list_candidates();
  return due;
}

// Nodes take the lowest free port, so every host's first port comes before any second.
void UdpPeerLink::list_candidates() {
  const uint32_t own = transport_.link().interface() ? transport_.link().interface()->address : 0;
  if (listed_for_ == std::pair{resolver_.changes(), own}) return;
  const std::vector<uint32_t> listed = resolver_.addresses();
  std::set<uint32_t> hosts{listed.begin(), listed.end()};
  if (own != 0) hosts.insert(own);
  candidates_.clear();
  for (uint32_t port = ports_.first; port <= ports_.last; ++port) {
    for (const uint32_t host : hosts)
      candidates_.push_back(net::Endpoint{host, static_cast<uint16_t>(port)}.peer().words[0]);
  }
  listed_for_ = {resolver_.changes(), own};
}

// Every rail's socket takes unicast for all of the host's addresses.
bool UdpPeerLink::is_another_rails(uint64_t address) const {
  const std::optional<net::Interface>& own = transport_.link().interface();
  const uint32_t host = net::Endpoint::of(PeerAddress{{address}}).address;
  const std::vector<net::Interface>& all = transport_.link().all_interfaces();
  return !own || std::any_of(all.begin(), all.end(), [&](const net::Interface& other) {
    return other.address == host && other.index != own->index;
  });
}

// Probes for absent hosts wait for ARP, and fill the socket's buffer. They keep a closed socket, and a new one is
// empty.
void UdpPeerLink::send(uint64_t address, Bytes datagram) {
  const std::optional<net::Interface>& own = transport_.link().interface();
  if (!own || !transport_.up()) return;
  sockaddr_in to = net::Endpoint::of(PeerAddress{{address}}).name();
  iovec piece{const_cast<std::byte*>(datagram.data()), datagram.size()};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(in_pktinfo))> control{};
  msghdr message{&to, sizeof to, &piece, 1, control.data(), 0, 0};
  net::add_control_message(message, IPPROTO_IP, IP_PKTINFO, in_pktinfo{own->index, {htonl(own->address)}, {}});
  if (sendmsg(socket_.get(), &message, 0) >= 0 || errno != EAGAIN) return;
  try {
    socket_ = transport_.open_send_socket();
  } catch (const std::exception&) {
    return;  // Out of descriptors or memory. The packet counts as lost.
  }
  sendmsg(socket_.get(), &message, 0);
}

uint64_t UdpPeerLink::unguessable() {
  uint64_t value = 0;
  while (value == 0) {
    if (getrandom(&value, sizeof value, 0) < 0 && errno != EINTR) net::throw_system_error("cannot get random bytes");
  }
  return value;
}

}  // namespace fanfare::udp
