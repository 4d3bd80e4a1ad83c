#include "transport/net/link_watch.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "transport/net/socket.h"

namespace fanfare::net {
namespace {

Descriptor subscribe_to_netlink() {
  Descriptor netlink{socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE)};
  const sockaddr_nl name{.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR};
  if (!netlink || bind(netlink.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) {
    throw_system_error("cannot watch the network interfaces over netlink");
  }
  return netlink;
}

int index_of(const std::optional<Interface>& interface) { return interface ? interface->index : 0; }

}  // namespace

LinkWatch::LinkWatch(RailConfig rail)
    : rail_(std::move(rail)), netlink_(subscribe_to_netlink()), interface_(require_interface(rail_)) {}

bool LinkWatch::refresh() {
  read_netlink();
  if (!stale_) return false;
  std::optional<Interface> found;
  try {
    found = find_interface(rail_);
  } catch (const Error&) {
    return false;  // Out of descriptors or memory. The state stays stale, so the next call asks again.
  }
  stale_ = false;
  const bool replaced = std::exchange(removed_, false) || index_of(found) != index_of(interface_);
  if (replaced) ++incarnation_;
  return std::exchange(interface_, found) != found || replaced;
}

// A netlink message only prompts a new query, so all but its start may be cut off.
void LinkWatch::read_netlink() {
  struct {
    nlmsghdr header;
    ifinfomsg link;
  } message{};
  while (recv(netlink_.get(), &message, sizeof message, 0) >= 0 || errno == ENOBUFS) {
    stale_ = true;
    removed_ |= message.header.nlmsg_type == RTM_DELLINK && message.link.ifi_family == AF_UNSPEC &&
                message.link.ifi_index == index_of(interface_);
  }
}

std::string LinkWatch::fault() const {
  if (interface_) return why_down(*interface_);
  const std::string what = rail_.subnet.empty() ? rail_.interface : "the interface on " + rail_.subnet;
  return what + " is gone; the rail resumes when it is back";
}

}  // namespace fanfare::net
