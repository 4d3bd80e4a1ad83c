#include "transport/udp/udp_transport.h"

#include <utility>

#include "config/effective.h"

namespace fanfare::udp {
namespace {

constexpr std::chrono::milliseconds kRetryInterval{500};

// Called only while the interface is known to exist.
const net::Interface& interface_of(const net::LinkWatch& link) { return link.interface().value(); }

}  // namespace

UdpTransport::UdpTransport(const Config& config, const RailConfig& rail)
    : packet_size_(effective_packet_size(rail)),
      link_(rail),
      interface_name_(interface_of(link_).name),
      groups_(size_t{config.groups} + 1),
      sender_(rail, interface_of(link_), groups_),
      receiver_(rail, interface_of(link_), sender_.private_socket()),
      memberships_([this] { return receiver_.open_group_socket(); }),
      offloading_(rail.send_offload) {
  if (const std::string why = net::why_too_large(interface_of(link_), packet_size_); !why.empty()) throw Error(why);
  if (receiver_.granted_buffer() < rail.socket_buffer) {
    events_.push_back({LinkEvent::Kind::kNote,
                       "the kernel grants a socket_buffer of only " + std::to_string(receiver_.granted_buffer()) +
                           " bytes, which limits throughput; raise it with `sysctl -w net.core.rmem_max=" +
                           std::to_string(rail.socket_buffer) + "`"});
  }
  follow_link();
  if (!source_address_) throw Error(fault_);
}

void UdpTransport::set_membership(const Group& group, Membership membership) {
  wanted_[group.index] = {group.ipv4, membership};
  apply(group.index);
}

void UdpTransport::apply(uint32_t group) {
  const GroupTable::Entry wanted = wanted_.at(group);
  pending_.insert(group);
  if (wanted.membership == Membership::kReceive) {
    if (!link_.interface()) return;
    try {
      memberships_.join(wanted.address);
    } catch (const Error& error) {
      if (!std::exchange(joins_failing_, true)) events_.push_back({LinkEvent::Kind::kJoinFailed, error.what()});
      return;
    }
  } else {
    memberships_.leave(wanted.address);
  }
  groups_.set(group, wanted);
  pending_.erase(group);
  if (wanted.membership == Membership::kNone) wanted_.erase(group);
}

void UdpTransport::retry_joins() {
  for (const uint32_t group : std::exchange(pending_, {})) apply(group);
  if (pending_.empty()) joins_failing_ = false;
}

// The kernel keeps memberships while a link is down and reports them again by itself. Only a new device loses them.
void UdpTransport::follow_link() {
  const std::optional<net::Interface>& interface = link_.interface();
  if (std::exchange(joined_incarnation_, link_.incarnation()) != link_.incarnation()) {
    up_.store(false, std::memory_order_release);
    memberships_.move_to(interface ? interface->index : 0);
    source_address_.reset();
    for (const auto& [group, wanted] : wanted_) pending_.insert(group);
  }
  retry_joins();

  fault_ = link_.fault();
  if (interface && fault_.empty()) fault_ = net::why_too_large(*interface, packet_size_);
  if (interface && source_address_ != interface->address) {
    try {
      sender_.move_to(*interface);
      source_address_ = interface->address;
      ++moves_;
    } catch (const Error& error) {
      fault_ = error.what();
    }
  }
  up_.store(fault_.empty(), std::memory_order_release);
}

Instant UdpTransport::maintain(Instant now, std::vector<LinkEvent>& events) {
  link_.refresh();
  follow_link();
  receiver_.age(now);
  if (offloading_ && !sender_.offloading()) {
    offloading_ = false;
    events_.push_back({LinkEvent::Kind::kNote, interface_name_ + " refuses segmented sends, so send_offload is off; " +
                                                   "allow them with `ethtool -K " + interface_name_ + " tx on`"});
  }
  reporter_.report(fault_, interface_name_, events);
  for (LinkEvent& event : std::exchange(events_, {})) events.push_back(std::move(event));
  return now + kRetryInterval;
}

LinkCounters UdpTransport::counters() {
  LinkCounters counters{.send_drops = sender_.drops(), .rebuilds = moves_ > 0 ? moves_ - 1 : 0};
  receiver_.add_counters(counters);
  return counters;
}

}  // namespace fanfare::udp

namespace fanfare {

std::unique_ptr<Transport> open_udp_transport(const Config& config, const RailConfig& rail) {
  return std::make_unique<udp::UdpTransport>(config, rail);
}

}  // namespace fanfare
