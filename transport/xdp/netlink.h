// Requests to the kernel's routing netlink, and reading its answers. For the control side.
#pragma once

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "transport/descriptor.h"
#include "transport/net/socket.h"
#include "transport/transport.h"

namespace fanfare::xdp {

class Netlink {
 public:
  // Throws Error.
  Netlink() : socket_(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE)) {
    if (!socket_) net::throw_system_error("cannot open a netlink socket");
  }

  // Returns the part of `room` that holds the answer. The kernel has answered by the time a request is sent.
  template <typename Request>
  Bytes exchange(const Request& request, std::span<std::byte> room) const {
    if (send(socket_.get(), &request, sizeof request, 0) < 0) return {};
    return room.first(std::max<ssize_t>(0, recv(socket_.get(), room.data(), room.size(), 0)));
  }

 private:
  Descriptor socket_;
};

// Zeros if `bytes` is too short.
template <typename Value>
Value read_at(Bytes bytes, size_t offset = 0) {
  Value value{};
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

// What follows a message's netlink header and its `Header`.
template <typename Header>
Bytes attributes_of(Bytes message) {
  return message.subspan(std::min<size_t>(NLMSG_SPACE(sizeof(Header)), message.size()));
}

// The attribute's value, which may be more attributes. Empty if there is none.
inline Bytes find_attribute(Bytes attributes, uint16_t type) {
  for (size_t offset = 0;;) {
    const auto next = read_at<rtattr>(attributes, offset);
    if (next.rta_len < sizeof next || offset + next.rta_len > attributes.size()) return {};
    if ((next.rta_type & NLA_TYPE_MASK) == type) return attributes.subspan(offset, next.rta_len).subspan(sizeof next);
    offset += RTA_ALIGN(next.rta_len);
  }
}

}  // namespace fanfare::xdp
