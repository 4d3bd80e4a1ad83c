#include "tests/sim/seeded_run.h"

#include <algorithm>
#include <array>

#include "tests/sim/plan.h"
#include "tests/sim/trace.h"

namespace fanfare::sim {
namespace {

// After healing: time to evict or give up a dead peer (5 s), and for slow applications to work off their backlog.
constexpr Duration kRecovery = 9s;

// A dead subscriber's time runs only once it is behind, so one that had everything waits for an earlier eviction.
constexpr Duration kEachLaterEviction = 5s;

class SeededRun {
 public:
  SeededRun(uint64_t seed, std::ostream* trace) : random_(seed), plan_(random_), world_(random_.next()), trace_(trace) {
    world_.step_limit = 5'000'000;
    if (trace == nullptr) return;
    *trace << plan_.describe() << '\n';
    world_.network().on_send = [this](const Packet& packet) {
      for (const Process& process : world_.processes()) {
        if (&process.port(packet.from->rail()) != packet.from) continue;
        note(process, "rail " + std::to_string(packet.from->rail()) + " " + describe(packet));
      }
    };
  }

  Outcome run(Totals& totals) {
    Outcome outcome;
    try {
      deploy();
      for (uint64_t count = random_.between(0, 8); count > 0; --count) {
        world_.in(random_.between(0s, plan_.turmoil()), [this] { strike(); });
      }
      world_.run_for(plan_.turmoil() + 1us);
      heal();
      finish();
      audit(totals);
    } catch (const Violation& violation) {
      outcome.failure = std::string{violation.what()} + " [" + plan_.describe() + "]";
    }
    outcome.digest = world_.network().digest();
    outcome.steps = world_.steps();
    return outcome;
  }

 private:
  void note(const Process& process, const std::string& text) const {
    if (trace_ != nullptr) *trace_ << (world_.now() - start_) / 1us << "us " << process.name() << ' ' << text << '\n';
  }

  void watch(Actor& actor) const {
    if (trace_ != nullptr)
      actor.on_event = [this, &actor](const Event& event) { note(actor.process(), to_string(event)); };
  }

  template <typename T>
  T& any_of(std::deque<T>& all) {
    return all[random_.next() % all.size()];
  }

  // ---- The turmoil.

  Process& add_process() {
    Process& process = world_.start(plan_.draw_config(), plan_.draw_machine());
    for (size_t rail = 0; rail < plan_.rails(); ++rail) {
      if (!calm_) process.port(rail).faults = plan_.draw_faults();
      if (rail > 0 && random_.percent(30)) process.port(rail).link.delay += 200us;
    }
    return process;
  }

  void add_consumer(Process& process) {
    const std::string pattern = plan_.draw_pattern();
    const Habits habits = plan_.draw_habits();
    note(process, "subscribes to " + pattern + (habits.options.observe ? " as an observer" : ""));
    watch(world_.subscribe(process, pattern, habits));
  }

  void add_producer(Process& process) {
    Producer& producer = world_.publish(process, plan_.draw_topic());
    note(process, "publishes " + producer.truth().topic);
    watch(producer);
    producer.before_first_message = [this, &producer] { record_debts(producer); };
    const Load load = plan_.draw_load();
    world_.in(random_.one_of<Duration>({0s, 2ms, 45ms}), [&producer, load] {
      if (!producer.truth().closed) producer.send(load);
    });
  }

  void deploy() {
    for (uint64_t count = random_.between(2, 4); count > 0; --count) add_process();
    for (uint64_t count = random_.between(1, 3); count > 0; --count) add_consumer(any_of(world_.processes()));
    add_consumer(world_.processes().back());
    add_producer(world_.processes().front());
    if (random_.percent(30)) add_producer(any_of(world_.processes()));
  }

  void for_a_while(const Process& process, const std::string& what, std::function<void()> undo) {
    note(process, what);
    const Duration longest = random_.one_of<Duration>({1ms, 30ms, plan_.turmoil(), 2 * plan_.turmoil()});
    world_.in(random_.between(longest / 2, longest), [this, &process, what, undo = std::move(undo)] {
      note(process, "no longer " + what);
      undo();
    });
  }

  void strike() {
    Process& process = any_of(world_.processes());
    if (!process.is_running()) return;
    random_.percent(50) ? strike_network(process) : strike_application(process);
  }

  void strike_network(Process& process) {
    const size_t only = random_.next() % plan_.rails();
    const bool all_rails = random_.percent(35);
    const Process& peer = any_of(world_.processes());
    const uint64_t kind = random_.next() % 5;
    const auto apply = [this, &process, &peer, only, all_rails, kind](bool on) {
      for (size_t rail = 0; rail < plan_.rails(); ++rail) {
        if (!all_rails && rail != only) continue;
        Faults& faults = process.port(rail).faults;
        if (kind == 0) process.port(rail).set_up(!on);
        if (kind == 1 || kind == 3) faults.deaf = on;
        if (kind == 2 || kind == 3) faults.mute = on;
        if (kind == 4 && on) faults.cut_off_from.insert(&peer.port(rail));
        if (kind == 4 && !on) faults.cut_off_from.erase(&peer.port(rail));
      }
    };
    const std::array<std::string, 5> names{"down", "deaf", "mute", "cut off", "deaf to " + peer.name()};
    apply(true);
    for_a_while(process, names[kind] + (all_rails ? " on every rail" : " on rail " + std::to_string(only)),
                [apply] { apply(false); });
  }

  void strike_application(Process& process) {
    Consumer& consumer = any_of(world_.consumers());
    Producer& producer = any_of(world_.producers());
    switch (random_.next() % 9) {
      case 0:
      case 1:
        process.pause();
        return for_a_while(process, "paused", [&process] { process.resume(); });
      case 2:
        consumer.stop_polling();
        return for_a_while(consumer.process(), "not polling", [&consumer] { consumer.resume_polling(); });
      case 3:
        return add_consumer(process);
      case 4:
        return add_consumer(add_process());
      case 5:
        return crash(process);
      case 6:
        if (!consumer.process().is_running() || !may_lose_subscribers()) return;
        note(consumer.process(), "unsubscribes");
        ++departed_subscribers_;
        return consumer.leave();
      case 7:
        note(producer.process(), "closes");
        closed_early_.insert(&producer);
        return producer.close(random_.one_of<Duration>({0s, 20ms, 1s}));
      default:
        return add_producer(process);
    }
  }

  // A publisher that never evicts rightly waits for ever for a subscriber that is gone without a word.
  bool may_lose_subscribers() const { return !plan_.waits() || plan_.topic().evict_after != kNever; }

  void crash(Process& process) {
    const auto runs_there = [&](const Actor& actor) { return &actor.process() == &process; };
    const int64_t subscribers = std::count_if(world_.consumers().begin(), world_.consumers().end(), runs_there);
    const bool publishes = std::any_of(world_.producers().begin(), world_.producers().end(), runs_there);
    if (subscribers > 0 && !may_lose_subscribers()) return;
    note(process, "is killed");
    departed_subscribers_ += subscribers;
    process.kill();
    if (random_.percent(30)) return;
    Process& restarted = add_process();
    if (subscribers > 0) add_consumer(restarted);
    if (publishes) add_producer(restarted);
  }

  // ---- The reckoning.

  // Under `wait`, a subscriber that the publisher knew before its first message must lose nothing.
  void record_debts(Producer& producer) {
    if (!plan_.waits() || plan_.topic().lifespan != kNever) return;
    const std::multiset<uint64_t> known = producer.process().followers().at(producer.truth().stream);
    std::map<uint64_t, std::vector<Consumer*>> by_node;
    for (Consumer& consumer : world_.consumers()) {
      if (is_audience(consumer, producer)) by_node[consumer.process().id()].push_back(&consumer);
    }
    for (const auto& [node, consumers] : by_node) {
      if (known.count(node) != consumers.size()) continue;
      for (Consumer* consumer : consumers) debts_.emplace_back(&producer, consumer);
    }
  }

  static bool is_audience(const Consumer& consumer, const Producer& producer) {
    return consumer.wants(producer) && !consumer.habits().options.observe;
  }

  void heal() {
    if (trace_ != nullptr) *trace_ << "healed\n";
    world_.network().heal();
    for (Process& process : world_.processes()) process.resume();
    for (Consumer& consumer : world_.consumers()) consumer.resume_polling();
  }

  // `lacks` says what is still missing between a publisher and one of its live subscribers, or returns null.
  template <typename Lacks>
  void require_soon(Lacks&& lacks) {
    const int64_t later_evictions = plan_.waits() ? std::max<int64_t>(departed_subscribers_ - 1, 0) : 0;
    const Instant deadline = world_.now() + kRecovery + later_evictions * kEachLaterEviction;
    for (Duration step = 1ms;; step = std::min<Duration>(2 * step, 100ms)) {
      std::string problem;
      for (Producer& producer : world_.producers()) {
        for (Consumer& consumer : world_.consumers()) {
          const char* lack = consumer.is_open() && consumer.wants(producer) ? lacks(producer, consumer) : nullptr;
          if (lack != nullptr) problem = describe_pair(producer, consumer) + lack;
        }
      }
      if (problem.empty()) return;
      if (world_.now() >= deadline) throw Violation(problem);
      world_.run_for(step);
    }
  }

  static std::string describe_pair(const Producer& producer, Consumer& consumer) {
    return consumer.process().name() + ", at " + std::to_string(consumer.of(producer).next) + " of " +
           producer.process().name() + "'s " + std::to_string(producer.truth().end()) + ": ";
  }

  bool is_live(const Producer& producer) const { return producer.is_open() && !closed_early_.contains(&producer); }

  // First everything must settle with no new traffic to help. Then a last message must get through, and the end.
  void finish() {
    world_.run_for(50ms);
    require_soon([this](Producer& producer, Consumer& consumer) -> const char* {
      if (!is_live(producer)) return nullptr;
      if (!producer.has_sent_all()) return "the publisher is still held back";
      const bool following = consumer.of(producer).state == Account::State::kFollowing;
      return following && consumer.has_caught_up(producer) ? nullptr : "it never caught up";
    });
    for (Producer& producer : world_.producers()) {
      if (is_live(producer)) producer.send({.messages = 1});
    }
    require_soon([this](Producer& producer, Consumer& consumer) -> const char* {
      if (!is_live(producer)) return nullptr;
      if (!producer.has_sent_all() || !consumer.has_caught_up(producer)) return "the last message never came";
      const bool owed = plan_.is_reliable() && plan_.topic().lifespan == kNever && is_audience(consumer, producer);
      return owed && consumer.of(producer).last_delivered + 1 != producer.truth().end() ? "it lost the last" : nullptr;
    });
    for (Producer& producer : world_.producers()) {
      if (is_live(producer)) producer.close(departed_subscribers_ > 0 ? 300ms : 8s);
    }
    require_soon([this](Producer& producer, Consumer& consumer) -> const char* {
      const Account::State state = consumer.of(producer).state;
      if (producer.is_open()) return "closing never ended";
      if (state == Account::State::kFollowing) return "it was never told of the end";
      if (!producer.result() || closed_early_.contains(&producer)) return nullptr;
      if (departed_subscribers_ == 0 && !producer.drained_in_time()) return "the drain ran into its deadline";
      return nullptr;
    });
  }

  void audit(Totals& totals) {
    for (const auto& [producer, consumer] : debts_) {
      const Account& account = consumer->of(*producer);
      const bool excused = !producer->drained_in_time() || producer->process().counter("evictions") > 0;
      // Unless the publisher waits for ever, a subscriber gives up its gaps after 5 s of silence.
      const bool gave_up = account.vanishings > 0 && plan_.topic().evict_after != kNever;
      if (excused || gave_up || !consumer->is_open()) continue;
      ++totals["debts_paid"];
      if (account.lost > 0 || !consumer->has_caught_up(*producer)) {
        throw Violation(describe_pair(*producer, *consumer) + "it lost messages although the publisher waits");
      }
    }
    for (Producer& producer : world_.producers()) audit_drain(producer, totals);
    for (const Process& process : world_.processes()) process.add_counters_to(totals);
    for (Consumer& consumer : world_.consumers()) {
      for (const Producer& producer : world_.producers()) {
        const Account& account = consumer.of(producer);
        if (account.vanishings > 0 && account.state == Account::State::kEnded) ++totals["streams_returned"];
        if (account.start > producer.truth().first) ++totals["late_starts"];
      }
    }
  }

  // A drain may not call more subscribers complete than there are without a loss.
  void audit_drain(Producer& producer, Totals& totals) {
    const std::optional<DrainResult>& result = producer.result();
    if (!result) return;
    size_t whole = 0;
    for (Consumer& consumer : world_.consumers()) {
      const bool has_all = consumer.of(producer).lost == 0 && consumer.has_caught_up(producer);
      whole += is_audience(consumer, producer) && (has_all || !consumer.is_open()) ? 1 : 0;
    }
    if (result->complete > whole) throw Violation(producer.process().name() + "'s drain took a loss for complete");
    totals["drained_complete"] += result->complete;
    totals["drained_lost"] += result->lost;
    totals["drained_evicted"] += result->evicted;
    totals["drained_behind"] += result->behind;
  }

  Random random_;
  Plan plan_;
  World world_;
  std::ostream* trace_;
  Instant start_ = world_.now();
  bool calm_ = random_.percent(15);
  int64_t departed_subscribers_ = 0;
  std::set<const Producer*> closed_early_;
  std::vector<std::pair<Producer*, Consumer*>> debts_;
};

}  // namespace

Outcome run_seed(uint64_t seed, Totals& totals, std::ostream* trace) { return SeededRun{seed, trace}.run(totals); }

std::vector<std::string> unreached_paths(const Totals& totals) {
  std::vector<std::string> unreached;
  for (const char* path :
       {"back_pressured",        "evictions",     "lost_network",     "lost_slow_subscriber", "lost_expired",
        "lost_publisher_gone",   "passed_over",   "streams_vanished", "streams_returned",     "late_starts",
        "naks_already_answered", "naks_too_late", "nak_retries",      "unicast_repairs",      "multicast_repairs",
        "repairs_over_budget",   "pacing_stalls", "failovers",        "duplicates",           "window_drops",
        "send_queue_full",       "send_drops",    "receive_drops",    "rail_failures",        "debts_paid",
        "drained_complete",      "drained_lost",  "drained_evicted",  "drained_behind"}) {
    if (!totals.contains(path) || totals.at(path) == 0) unreached.emplace_back(path);
  }
  return unreached;
}

}  // namespace fanfare::sim
