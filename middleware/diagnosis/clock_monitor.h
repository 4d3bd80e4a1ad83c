// Estimates how far each publishing node's clock is from this one's, and flags the delivery latencies that it spoils.
#pragma once

#include <deque>
#include <map>

#include "middleware/diagnosis/problems.h"

namespace fanfare::diagnosis {

class Peers {
 public:
  virtual ~Peers() = default;

  // "name (host, pid N)", or as much as is known.
  virtual std::string describe(uint64_t node) const = 0;
};

class ClockMonitor {
 public:
  // From one round trip. However its delay was shared between the two ways, the true offset is within `error`.
  struct Sample {
    Duration offset{};
    Duration error{};
  };

  ClockMonitor(const Peers& peers, Problems& problems) : peers_(peers), problems_(problems) {}

  void add(uint64_t node, const Sample& sample, Instant now);

  // Whether the latest samples are too few, or disagree, for a verdict.
  bool wants_sample(uint64_t node) const;

  // The node publishes a channel that this one subscribes to. Repeat it while that holds.
  void on_stream(uint64_t node, std::string_view channel, Instant now);

  // Adds the clocks and the channels' flags, and states a problem for each clock that spoils a channel's latencies.
  void annotate(NodeReport& report, Instant now);

 private:
  struct Estimate {
    std::deque<Sample> samples;  // The latest few, which do not contradict each other.
    Instant sampled_at;
    bool skewed = false;
    bool settled = false;
    std::map<std::string, Instant, std::less<>> channels;  // Only while it is skewed.

    Sample best() const;
  };

  void flag_channels(uint64_t node, const Estimate& estimate, NodeReport& report, Instant now);

  const Peers& peers_;
  Problems& problems_;
  std::map<uint64_t, Estimate> estimates_;
};

}  // namespace fanfare::diagnosis
