// What the kernel says of the device behind an interface: its driver, its queues and its place among other devices.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "transport/net/interface.h"

namespace fanfare::xdp {

struct Card {
  struct Member {
    std::string name;
    int queues = 0;
  };

  std::string driver;
  std::string master;        // The bond or bridge that takes all of its frames, if any.
  bool has_members = false;  // It is such a master, so its frames arrive on other devices' queues.
  bool stacked = false;      // Its frames pass through another device first, as a VLAN's or a master's do.
  int queues = 1;
  std::optional<uint32_t> ring_frames;      // How many frames the driver posts to each queue.
  std::optional<std::set<int>> rss_queues;  // The queues that the card spreads traffic over.
  std::optional<Member> widest_member;      // The one with the most receive queues.
  std::vector<std::string> merging_cards;   // Those beneath it, at any depth, that have GRO on.

  // Whether the host's own traffic can arrive on the queue. Queue 0 takes what the card cannot hash, such as ARP.
  bool host_uses(int queue) const { return queue == 0 || !rss_queues || rss_queues->contains(queue); }
};

// Changes nothing. Throws Error.
Card examine_card(const net::Interface& interface);

}  // namespace fanfare::xdp
