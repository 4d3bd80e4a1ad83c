// Whole production nodes on a virtual network and clock. Every subscriber is checked against the promise as it polls,
// and a breach leaves `run_for` or `run_until` as a Violation.
#pragma once

#include "tests/support/sim/actors.h"

namespace fanfare::sim {

// Every topic has these settings. The buffer is the smallest unless one is given.
Config make_config(TopicConfig topic = {}, size_t rails = 1, Redundancy redundancy = Redundancy::kMirror);

class World {
 public:
  explicit World(uint64_t seed = 1);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  Instant now() const { return scheduler_.now(); }
  uint64_t steps() const { return scheduler_.steps(); }
  Network& network() { return network_; }
  Scheduler& scheduler() { return scheduler_; }
  std::deque<Process>& processes() { return processes_; }
  std::deque<Producer>& producers() { return producers_; }
  std::deque<Consumer>& consumers() { return consumers_; }

  // Processes are named p0, p1 and so on.
  Process& start(Config config, const Machine& machine = {});
  Producer& publish(Process& process, const std::string& topic);
  Consumer& subscribe(Process& process, const std::string& pattern, const Habits& habits = {});

  void in(Duration delay, std::function<void()> action);
  void run_for(Duration duration);

  // Returns false at the timeout.
  [[nodiscard]] bool run_until(const std::function<bool()>& done, Duration timeout);

  // A run that takes more steps is taken for a busy loop.
  uint64_t step_limit = 50'000'000;

 private:
  struct Action final : Task {
    void run() override { action(); }
    std::function<void()> action;
  };

  Random random_;
  Scheduler scheduler_;
  Network network_;
  Truths truths_;
  std::map<uint32_t, Host> hosts_;
  std::multimap<uint32_t, Process*> residents_;  // By host.
  std::deque<Process> processes_;
  std::deque<Producer> producers_;
  std::deque<Consumer> consumers_;
  std::deque<Action> actions_;
};

}  // namespace fanfare::sim
