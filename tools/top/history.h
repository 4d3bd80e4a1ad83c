// Turns the totals that nodes announce into what happened lately.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "middleware/counters/report.h"

namespace fanfare::top {

// How far a set of counters has moved, and in how long.
struct Recent {
  CounterValues rise;
  double seconds = 0;

  uint64_t operator[](Counter counter) const { return rise[counter]; }
  double rate(Counter counter) const { return seconds > 0 ? static_cast<double>(rise[counter]) / seconds : 0; }
};

struct ChannelActivity {
  const ChannelReport* report = nullptr;
  const ChannelReport* earlier = nullptr;  // The same as `report` for a channel that was only just heard of.
  Recent counters;
  std::vector<Recent> rails;
};

struct NodeActivity {
  const NodeReport* report = nullptr;
  Duration uptime{};
  Duration silence{};  // Since it was last heard.
  Recent counters;
  std::vector<Recent> rails;
  std::vector<ChannelActivity> channels;

  bool is_silent() const { return silence >= std::chrono::milliseconds{2500}; }  // Two announcements are missing.
};

class History {
 public:
  explicit History(Duration window) : window_(window) {}

  // Forgets the nodes that are not among `peers`.
  void add(std::vector<PeerReport> peers);

  // Its pointers last until the next `add`.
  std::vector<NodeActivity> activity(Instant now) const;

 private:
  Duration window_;
  std::map<uint64_t, std::deque<PeerReport>> samples_;  // Oldest first.
};

}  // namespace fanfare::top
