#include "transport/net/link_watch.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "transport/net/socket.h"

namespace fanfare::net {
namespace {

Descriptor subscribe_to_notices() {
  Descriptor notices{socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE)};
  const sockaddr_nl name{.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR};
  if (!notices || bind(notices.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) {
    throw_system_error("cannot watch the network interfaces over netlink");
  }
  return notices;
}

int index_of(const std::optional<Interface>& interface) { return interface ? interface->index : 0; }

}  // namespace

LinkWatch::LinkWatch(RailConfig rail)
    : rail_(std::move(rail)), notices_(subscribe_to_notices()), interface_(require_interface(rail_)) {}

bool LinkWatch::refresh() {
  read_notices();
  if (!stale_) return false;
  std::optional<Interface> found;
  try {
    found = find_interface(rail_);
  } catch (const Error&) {
    return false;  // Out of descriptors or memory. It stays stale, so the next call asks again.
  }
  stale_ = false;
  const bool replaced = std::exchange(removed_, false) || index_of(found) != index_of(interface_);
  if (replaced) ++incarnation_;
  return std::exchange(interface_, found) != found || replaced;
}

// A notice is only a prompt to look again, so all but its start may be cut off.
void LinkWatch::read_notices() {
  struct {
    nlmsghdr header;
    ifinfomsg link;
  } notice{};
  while (recv(notices_.get(), &notice, sizeof notice, 0) >= 0 || errno == ENOBUFS) {
    stale_ = true;
    removed_ |= notice.header.nlmsg_type == RTM_DELLINK && notice.link.ifi_family == AF_UNSPEC &&
                notice.link.ifi_index == index_of(interface_);
  }
}

std::string LinkWatch::fault() const {
  if (interface_) return why_down(*interface_);
  const std::string what = rail_.subnet.empty() ? rail_.interface : "the interface on " + rail_.subnet;
  return what + " is gone; the rail resumes when it is back";
}

}  // namespace fanfare::net
