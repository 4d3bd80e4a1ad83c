#include "transport/udp/sender.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "config/effective.h"

namespace fanfare::udp {
namespace {

constexpr size_t kMaxBatchBytes = 65'535 - net::kIpAndUdpHeaderBytes;
static_assert(Transport::kMaxSendBurst <= 64, "the kernel splits a batch into at most 64 segments");

// With more than this in flight a default queueing discipline drops packets, where the socket would have said "full".
constexpr uint64_t kMaxSendBuffer = 1 << 20;

// A socket bound to an unused group can share the private port without ever taking a reply from it.
constexpr uint32_t kUnusedGroup = INADDR_UNSPEC_GROUP;

size_t size_of(const Outgoing& datagram) { return datagram.header.size() + datagram.payload.size(); }

bool same_destination(const Outgoing& a, const Outgoing& b) {
  if (a.peer == nullptr || b.peer == nullptr) return a.peer == b.peer && a.group == b.group;
  return *a.peer == *b.peer;
}

struct Run {
  size_t datagrams;
  size_t segment_size;
};

// The longest start of `burst` that one segmented send can carry. All but the last datagram are padded to the
// longest, and padding may add an eighth to the bytes sent.
Run longest_run(std::span<const Outgoing> burst, size_t packet_size) {
  Run run{1, size_of(burst[0])};
  size_t bytes = run.segment_size;
  for (const Outgoing& next : burst.subspan(1)) {
    const size_t size = size_of(next);
    const size_t segment_size = std::max(run.segment_size, size);
    const size_t padded = run.datagrams * segment_size + size;
    bytes += size;
    if (!same_destination(burst[0], next) || size == 0 || size > packet_size) break;
    if (padded > kMaxBatchBytes || padded > bytes + bytes / 8) break;
    run = {run.datagrams + 1, segment_size};
  }
  return run;
}

iovec piece(Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

}  // namespace

Sender::Sender(const RailConfig& rail, const net::Interface& interface, const GroupTable& groups)
    : rail_(rail),
      groups_(groups),
      packet_size_(effective_packet_size(rail)),
      private_socket_(open_sending_socket()),
      offload_(rail.send_offload) {
  // Free binding lets a node start while loopback is down. Sharing is allowed only after the bind, or the kernel could
  // choose a port that another node has.
  net::set_option(private_socket_, IPPROTO_IP, IP_FREEBIND, 1, "cannot set IP_FREEBIND");
  private_port_ = net::bind_socket(private_socket_, {interface.loopback ? INADDR_LOOPBACK : INADDR_ANY, 0});
  net::set_option(private_socket_, SOL_SOCKET, SO_REUSEADDR, 1, "cannot share the private port");
  for (SendSocket& send_socket : send_sockets_) send_socket.socket = open_send_socket();
  shared_socket_.socket = open_send_socket();
}

Descriptor Sender::open_sending_socket() const {
  Descriptor socket = net::open_udp_socket();
  const int buffer = static_cast<int>(std::min(rail_.socket_buffer, kMaxSendBuffer));
  net::set_option(socket, SOL_SOCKET, SO_SNDBUF, buffer, "cannot set socket_buffer");
  net::set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO, "cannot forbid fragmentation");
  net::set_option(socket, IPPROTO_IP, IP_TOS, int{rail_.traffic_class}, "cannot set traffic_class");
  return socket;
}

Descriptor Sender::open_send_socket() const {
  Descriptor socket = open_sending_socket();
  net::set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1, "cannot share the private port");
  net::set_option(socket, IPPROTO_IP, IP_MULTICAST_ALL, 0, "cannot set IP_MULTICAST_ALL");
  // Without this the kernel calls a drop at the device's queue a success.
  net::set_option(socket, IPPROTO_IP, IP_RECVERR, 1, "cannot set IP_RECVERR");
  net::bind_socket(socket, {kUnusedGroup, private_port_});
  return socket;
}

void Sender::move_to(const net::Interface& interface) {
  // A connected socket keeps its first source address for good, so replace each socket under its old descriptor.
  const auto renew = [&](const SendSocket& send_socket) {
    const Descriptor socket = open_send_socket();
    const ip_mreqn source{.imr_address = {htonl(interface.address)}, .imr_ifindex = interface.index};
    const int hop_limit = rail_.hop_limit.value_or(interface.loopback ? 0 : kDefaultHopLimit);
    net::set_option(socket, IPPROTO_IP, IP_MULTICAST_IF, source, "cannot send multicast on " + interface.name);
    net::set_option(socket, IPPROTO_IP, IP_MULTICAST_TTL, hop_limit, "cannot set hop_limit");
    if (dup3(socket.get(), send_socket.socket.get(), O_CLOEXEC) < 0) net::throw_system_error("cannot replace a socket");
  };
  for (const SendSocket& send_socket : send_sockets_) renew(send_socket);
  renew(shared_socket_);
  net::set_option(private_socket_, IPPROTO_IP, IP_UNICAST_IF, htonl(interface.index),
                  "cannot send unicast on " + interface.name);
  moves_.fetch_add(1, std::memory_order_release);
}

size_t Sender::send(std::span<const Outgoing> burst) {
  if (const uint32_t moves = moves_.load(std::memory_order_acquire); moves != moves_seen_) [[unlikely]] {
    moves_seen_ = moves;
    for (SendSocket& send_socket : send_sockets_) send_socket.group = kNoGroup;
  }
  if (burst.size() == 1) return send_one(burst[0]);

  burst = burst.first(std::min(burst.size(), Transport::kMaxSendBurst));
  size_t taken = 0;
  while (taken < burst.size()) {
    const size_t more = send_some(burst.subspan(taken));
    if (more == 0) break;
    taken += more;
  }
  return taken;
}

// Copying here is cheaper than having the kernel fetch a message header and gather. The data side calls `syscall`
// because the C library's wrappers are cancellation points, which cost two atomic operations each.
size_t Sender::send_one(const Outgoing& datagram) {
  Route route = route_of(datagram);
  if (route.socket < 0) return drop(1);
  std::copy(datagram.payload.begin(), datagram.payload.end(),
            std::copy(datagram.header.begin(), datagram.header.end(), lone_datagram_.begin()));
  const long sent =
      syscall(SYS_sendto, route.socket, lone_datagram_.data(), size_of(datagram), 0, route.name(), route.name_size());
  return sent >= 0 ? 1 : settle_failure(route.socket, 1);
}

// Takes as much of `burst` as one call on one socket can.
size_t Sender::send_some(std::span<const Outgoing> burst) {
  const bool offload = offloading();
  iovec* pieces = pieces_.data();
  size_t count = 0;
  for (auto rest = burst; !rest.empty(); ++count) {
    batches_[count].route = route_of(rest[0]);
    if (batches_[count].route.socket != batches_[0].route.socket) break;
    if (batches_[0].route.socket < 0) return drop(1);
    const Run run = offload ? longest_run(rest, packet_size_) : Run{1, 0};
    pieces = describe(rest.first(run.datagrams), run.segment_size, count, pieces);
    rest = rest.subspan(run.datagrams);
  }

  const Batch& first = batches_[0];
  const long sent = syscall(SYS_sendmmsg, first.route.socket, messages_.data(), count, 0);
  if (sent < 0 && errno == EIO && first.datagrams > 1) {
    // Older kernels refuse batches for a device that cannot checksum them.
    offload_.store(false, std::memory_order_relaxed);
    return send_one(burst[0]);
  }
  if (sent < 0) return settle_failure(first.route.socket, first.datagrams);
  size_t taken = 0;
  for (const Batch& batch : std::span{batches_}.first(sent)) taken += batch.datagrams;
  return taken;
}

// Fills in message `slot`, and returns the first piece that it did not use.
iovec* Sender::describe(std::span<const Outgoing> run, size_t segment_size, size_t slot, iovec* pieces) {
  Batch& batch = batches_[slot];
  batch.datagrams = run.size();
  msghdr& message = messages_[slot].msg_hdr;
  message = {.msg_name = batch.route.name(), .msg_namelen = batch.route.name_size(), .msg_iov = pieces};
  for (const Outgoing& datagram : run) {
    *pieces++ = piece(datagram.header);
    *pieces++ = piece(datagram.payload);
    if (&datagram != &run.back() && size_of(datagram) < segment_size) {
      *pieces++ = {zeros_.data(), segment_size - size_of(datagram)};
    }
  }
  message.msg_iovlen = pieces - message.msg_iov;
  if (run.size() > 1) {
    const auto size = static_cast<uint16_t>(segment_size);
    const cmsghdr option{.cmsg_len = CMSG_LEN(sizeof size), .cmsg_level = SOL_UDP, .cmsg_type = UDP_SEGMENT};
    std::memcpy(batch.control.data(), &option, sizeof option);
    std::memcpy(&batch.control[CMSG_LEN(0)], &size, sizeof size);
    message.msg_control = batch.control.data();
    message.msg_controllen = batch.control.size();
  }
  return pieces;
}

Sender::Route Sender::route_of(const Outgoing& datagram) {
  if (size_of(datagram) > packet_size_) return {};
  if (datagram.peer != nullptr) return {private_socket_.get(), net::Endpoint::of(*datagram.peer).name()};

  const GroupTable::Entry entry = groups_[datagram.group];
  if (entry.membership == Membership::kNone) return {};
  const sockaddr_in to = net::Endpoint{entry.address, rail_.udp_port}.name();
  SendSocket& send_socket = socket_for(datagram.group, to);
  send_socket.used = true;
  return {send_socket.socket.get(), &send_socket == &shared_socket_ ? to : sockaddr_in{}};
}

Sender::SendSocket& Sender::socket_for(uint32_t group, const sockaddr_in& to) {
  for (SendSocket& send_socket : send_sockets_) {
    if (send_socket.group == group) return send_socket;
  }
  for (SendSocket& send_socket : send_sockets_) {
    if (groups_.can_send(send_socket.group)) continue;
    const bool connected = syscall(SYS_connect, send_socket.socket.get(), &to, sizeof to) == 0;
    send_socket.group = connected ? group : kNoGroup;
    return connected ? send_socket : shared_socket_;
  }
  return shared_socket_;
}

// The private socket fills with datagrams for a peer that does not answer ARP. Waiting for those would stall the rail.
size_t Sender::settle_failure(int socket, size_t datagrams) {
  return errno == EAGAIN && socket != private_socket_.get() ? 0 : drop(datagrams);
}

size_t Sender::drop(size_t datagrams) {
  drops_.store(drops() + datagrams, std::memory_order_relaxed);
  return datagrams;
}

// The private socket is left out, because datagrams that wait for ARP may never drain.
size_t Sender::backlog() {
  const auto queued = [](SendSocket& send_socket) -> size_t {
    int bytes = 0;
    if (send_socket.used) send_socket.used = ioctl(send_socket.socket.get(), SIOCOUTQ, &bytes) == 0 && bytes > 0;
    return bytes;
  };
  size_t total = queued(shared_socket_);
  for (SendSocket& send_socket : send_sockets_) total += queued(send_socket);
  return total;
}

}  // namespace fanfare::udp
