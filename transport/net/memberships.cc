#include "transport/net/memberships.h"

#include <cerrno>
#include <utility>

#include "transport/net/interface.h"
#include "transport/net/socket.h"

namespace fanfare::net {

Memberships::Memberships(std::function<Descriptor()> open_socket) : open_socket_(std::move(open_socket)) {
  holders_.push_back({open_socket_()});
}

void Memberships::move_to(int interface_index) {
  while (!holder_of_.empty()) leave(holder_of_.begin()->first);
  interface_index_ = interface_index;
}

void Memberships::join(uint32_t group) {
  if (holder_of_.contains(group)) return;
  for (size_t index = 0;; ++index) {
    if (index == holders_.size()) holders_.push_back({open_socket_()});
    Holder& holder = holders_[index];
    if (holder.full) continue;
    if (change(holder, IP_ADD_MEMBERSHIP, group)) {
      try {
        holder_of_[group] = index;
      } catch (const std::bad_alloc&) {
        change(holder, IP_DROP_MEMBERSHIP, group);  // Or the next attempt would be refused.
        throw;
      }
      ++holder.groups;
      return;
    }
    // Both igmp_max_memberships and optmem_max say "full" this way.
    const int error = errno;
    if (error == ENOBUFS && holder.groups > 0) {
      holder.full = true;
      continue;
    }
    throw Error("cannot join " + to_string(group) + ": " + explain(error) +
                (error == ENOBUFS ? "; raise net.ipv4.igmp_max_memberships and net.core.optmem_max" : ""));
  }
}

void Memberships::leave(uint32_t group) {
  const auto held = holder_of_.extract(group);
  if (!held) return;
  Holder& holder = holders_[held.mapped()];
  change(holder, IP_DROP_MEMBERSHIP, group);
  --holder.groups;
  holder.full = false;
}

bool Memberships::change(const Holder& holder, int option, uint32_t group) const {
  const ip_mreqn request{.imr_multiaddr = {htonl(group)}, .imr_ifindex = interface_index_};
  return setsockopt(holder.socket.get(), IPPROTO_IP, option, &request, sizeof request) == 0;
}

}  // namespace fanfare::net
