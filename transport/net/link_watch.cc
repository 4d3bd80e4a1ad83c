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

}  // namespace

LinkWatch::LinkWatch(RailConfig rail, IfAbsent if_absent) : rail_(std::move(rail)), netlink_(subscribe_to_netlink()) {
  try {
    adopt(require_interface(rail_));
  } catch (const Absent& absent) {
    if (if_absent == IfAbsent::kThrow) throw;
    absence_ = std::string{absent.what()} + ". Otherwise the rail starts when it appears";
  }
}

void LinkWatch::refresh() {
  read_netlink();
  if (!stale_) return;
  try {
    adopt(find_interface(rail_));
  } catch (const Error&) {
    return;  // Out of descriptors or memory. The state stays stale, so the next call asks again.
  }
  stale_ = false;
}

void LinkWatch::adopt(const std::optional<Interface>& found) {
  all_interfaces_ = list_interfaces();
  host_addresses_.set(all_interfaces_);
  interface_ = found;
  if (!found) return;
  absence_.clear();
  if (std::exchange(device_, found->index) != found->index) ++incarnation_;
}

// A netlink message only prompts a new query, so all but its start may be cut off.
void LinkWatch::read_netlink() {
  struct {
    nlmsghdr header;
    ifinfomsg link;
  } message{};
  while (recv(netlink_.get(), &message, sizeof message, 0) >= 0 || errno == ENOBUFS) {
    stale_ = true;
    const bool removal = message.header.nlmsg_type == RTM_DELLINK && message.link.ifi_family == AF_UNSPEC;
    if (removal && message.link.ifi_index == device_) device_ = 0;
  }
}

std::string LinkWatch::fault() const {
  if (interface_) return why_down(*interface_);
  if (!absence_.empty()) return absence_;
  const std::string what = rail_.subnet.empty() ? rail_.interface : "the interface on " + rail_.subnet;
  return what + " is gone; the rail resumes when it is back";
}

}  // namespace fanfare::net
