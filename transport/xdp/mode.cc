#include "transport/xdp/mode.h"

#include <algorithm>

namespace fanfare::xdp {
namespace {

// Most drivers rebuild every queue when a native program comes or goes, and igb also drops its link. These two do not.
bool attaches_without_reset(const Card& card) { return card.driver == "veth" || card.driver == "virtio_net"; }

bool has_dedicated_queues(const RailConfig& rail, const Card& card) {
  return !rail.queues.empty() &&
         std::none_of(rail.queues.begin(), rail.queues.end(), [&](int queue) { return card.host_uses(queue); });
}

}  // namespace

ModeChoice choose_mode(const RailConfig& rail, const net::Interface& interface, const Card& card) {
  // A master hands a native program to its members, and the kernel drops what they redirect to the master's sockets.
  if (card.has_members && (rail.xdp_mode == XdpMode::kNative || rail.xdp_mode == XdpMode::kZeroCopy)) {
    throw Error(interface.name + " gets its frames from member cards, so only generic XDP can receive on it; set " +
                "xdp_mode to auto or generic, or give each card a rail of its own");
  }
  if (rail.xdp_mode != XdpMode::kAuto) return {.fastest = rail.xdp_mode, .pinned = true};
  if (card.stacked) return {.fastest = XdpMode::kGeneric};
  // Under zero copy, all that arrives on a queue goes through this process's memory, the host's packets too.
  if (has_dedicated_queues(rail, card)) return {.fastest = XdpMode::kZeroCopy};
  if (attaches_without_reset(card)) return {.fastest = XdpMode::kNative};
  return {.fastest = XdpMode::kGeneric,
          .advice = "the host shares the queues of " + interface.name + ", and a faster XDP mode would reset the " +
                    "card; to allow that, set xdp_mode to zero_copy or native, or give the rail `queues` that " +
                    "`ethtool -X` has taken from the host"};
}

bool may_use_zero_copy(const RailConfig& rail) {
  const Card most_generous{.rss_queues = std::set<int>{}};
  return rail.xdp_mode == XdpMode::kZeroCopy ||
         (rail.xdp_mode == XdpMode::kAuto && has_dedicated_queues(rail, most_generous));
}

}  // namespace fanfare::xdp
