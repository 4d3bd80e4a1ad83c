// What a seed chooses: the deployment, and the traffic and machines that are drawn as the run needs them.
#pragma once

#include "tests/support/sim/world.h"

namespace fanfare::sim {

class Plan {
 public:
  explicit Plan(Random& random);

  const TopicConfig& topic() const { return config_.topics.front(); }
  size_t rails() const { return config_.rails.size(); }
  bool is_reliable() const { return topic().delivery == Delivery::kReliable; }
  bool waits() const { return is_reliable() && topic().slow_subscriber == SlowSubscriber::kWait; }

  const TableSizes& tables() const { return tables_; }
  bool has_small_tables() const { return tables_.streams != TableSizes{}.streams; }

  bool has_bottlenecks() const { return has_bottlenecks_; }
  bool has_peers() const {
    return std::any_of(config_.rails.begin(), config_.rails.end(),
                       [](const auto& rail) { return !rail.peers.empty(); });
  }

  // How long the traffic and the faults go on.
  Duration turmoil() const { return turmoil_; }

  Config draw_config();
  Machine draw_machine();
  Faults draw_faults();
  Habits draw_habits();
  Load draw_load();
  std::string draw_topic();
  std::string draw_pattern();

  std::string describe() const;

 private:
  Random& random_;
  Config config_;
  Duration turmoil_;
  Duration delay_;
  bool two_topics_;
  bool has_bottlenecks_;
  uint32_t hosts_;
  TableSizes tables_;
};

}  // namespace fanfare::sim
