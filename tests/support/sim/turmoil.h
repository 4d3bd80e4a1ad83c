// The first half of a seed: a deployment, its traffic, and the faults that strike both.
#pragma once

#include <ostream>

#include "tests/support/sim/audit.h"

namespace fanfare::sim {

class Turmoil {
 public:
  // `trace`, if given, gets each fault, packet and event.
  Turmoil(World& world, Plan& plan, Random& random, Audit& audit, std::ostream* trace);

  // Runs it, and then lifts every fault.
  void run();

  bool is_live(const Producer& producer) const { return producer.is_open() && !closed_early_.contains(&producer); }
  bool closed_early(const Producer& producer) const { return closed_early_.contains(&producer); }
  int64_t departed_subscribers() const { return departed_subscribers_; }

 private:
  void log_step(const Process& process, const std::string& text) const;
  void watch(Actor& actor) const;

  template <typename T>
  T& any_of(std::deque<T>& all) {
    return all[random_.next() % all.size()];
  }

  // Each returns null if the node refuses it, as it may when a table is full or an allocation fails.
  Consumer* add_consumer(Process& process, const std::string& pattern);
  Producer* open_producer(Process& process, const std::string& topic);

  Process& add_process();
  Consumer* add_consumer(Process& process) { return add_consumer(process, plan_.draw_pattern()); }
  void add_producer(Process& process, const std::string& topic);
  void add_producer(Process& process) { add_producer(process, plan_.draw_topic()); }
  void deploy();
  void heal();

  void for_a_while(const Process& process, const std::string& what, std::function<void()> undo);
  void strike();
  void strike_network(Process& process);
  void take_rail_out(Process& process, size_t rail);
  void strike_application(Process& process);
  void strike_resources(Process& process);
  void leave(Consumer& consumer);
  void crash(Process& process);
  void short_stream(Process& process, const std::string& topic, bool exits);
  void pause_over_short_stream(Process& process);
  void churn_subscribers(Process& process, const std::string& pattern, uint64_t left);
  void churn_topics(Process& process, uint64_t left);

  // A publisher that never evicts rightly waits for ever for a subscriber that is gone without a word.
  bool may_lose_subscribers() const { return !plan_.waits() || plan_.topic().evict_after != kNever; }

  World& world_;
  Plan& plan_;
  Random& random_;
  Audit& audit_;
  std::ostream* trace_;
  Instant start_ = world_.now();
  bool calm_ = random_.percent(25);
  bool healed_ = false;
  uint64_t topics_made_ = 0;
  int64_t departed_subscribers_ = 0;
  std::set<const Producer*> closed_early_;
};

}  // namespace fanfare::sim
