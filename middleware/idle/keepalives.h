// The nodes whose announcements reach one rail. While a stream rests, these stand in for its heartbeats and statuses.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "transport/clock.h"

namespace fanfare {

class Keepalives {
 public:
  // Streams with further nodes do not rest.
  static constexpr size_t kMostNodes = 4096;

  Keepalives() { nodes_.reserve(kMostNodes); }

  // Returns whether the node's streams must be checked, because its epoch has changed.
  bool on_announcement(uint64_t id, uint16_t epoch, Instant now) {
    auto node = place_of(id);
    if (node == nodes_.end() || node->id != id) {
      if (nodes_.size() == kMostNodes) return false;
      node = nodes_.insert(node, {.id = id, .epoch = epoch});
    }
    node->heard_at = now;
    return std::exchange(node->epoch, epoch) != epoch && std::exchange(node->relied_on, false);
  }

  // Returns whether a stream may rest with this node. If so, the node's silence or next epoch will be reported.
  bool rely_on(uint64_t id) {
    const auto node = place_of(id);
    if (node == nodes_.end() || node->id != id) return false;
    node->relied_on = true;
    return true;
  }

  // Calls `check(node, heard_at)` for each that is relied on and has missed two announcements.
  template <typename Check>
  void expire(Instant now, Check&& check) {
    std::erase_if(nodes_, [&](const Node& node) {
      const bool overdue = now >= node.heard_at + kOverdue;
      if (overdue && node.relied_on) check(node.id, node.heard_at);
      return overdue;
    });
  }

  void on_pause(Duration pause) {
    for (Node& node : nodes_) node.heard_at += pause;
  }

 private:
  static constexpr Duration kOverdue = std::chrono::seconds{2};

  struct Node {
    uint64_t id = 0;
    Instant heard_at;
    uint16_t epoch = 0;
    bool relied_on = false;
  };

  std::vector<Node>::iterator place_of(uint64_t id) {
    return std::partition_point(nodes_.begin(), nodes_.end(), [id](const Node& node) { return node.id < id; });
  }

  std::vector<Node> nodes_;  // By id.
};

}  // namespace fanfare
