#include "tests/support/sim/world.h"

#include <sys/resource.h>

namespace fanfare::sim {
namespace {

// Timestamps on the wire wrap after this long.
constexpr Duration kTimestampPeriod = 64ns * (int64_t{1} << 32);

constexpr uint32_t kFirstPrivateHost = 1000;

}  // namespace

Config make_config(TopicConfig topic, size_t rails, Redundancy redundancy) {
  topic.buffer = topic.buffer.value_or(64 << 10);
  Config config{.redundancy = redundancy, .topics = {topic}};
  for (size_t rail = 0; rail < rails; ++rail) config.rails.push_back({.interface = "virtual" + std::to_string(rail)});
  return config;
}

World::World(uint64_t seed)
    : random_(seed),
      scheduler_(Instant{4 * kTimestampPeriod - random_.between(0s, 2s)}),
      network_(scheduler_, random_.next()) {
  // Every node's logs and progress pages are files of this one process.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

World::~World() {
  network_.on_send = nullptr;
  network_.drops = nullptr;
  for (Process& process : processes_) process.kill();
}

Process& World::start(Config config, const Machine& machine) {
  config.name = "p" + std::to_string(processes_.size());
  const uint32_t id = machine.host.value_or(kFirstPrivateHost + processes_.size());
  Host& host = hosts_.try_emplace(id, id + 1).first->second;
  Process& process = processes_.emplace_back(scheduler_, network_, host, random_.next(), config, machine);
  for (auto [other, end] = residents_.equal_range(id); other != end; ++other) process.share_host_with(*other->second);
  residents_.emplace(id, &process);
  for (size_t rail = 0; rail < config.rails.size(); ++rail) process.port(rail).host = id;
  return process;
}

Producer& World::publish(Process& process, const std::string& topic) {
  return producers_.emplace_back(process, topic, truths_);
}

Consumer& World::subscribe(Process& process, const std::string& pattern, const Habits& habits) {
  return consumers_.emplace_back(process, pattern, habits, truths_);
}

void World::in(Duration delay, std::function<void()> action) {
  actions_.emplace_back().action = std::move(action);
  scheduler_.wake_by(actions_.back(), now() + delay);
}

void World::run_for(Duration duration) {
  std::ignore = run_until([] { return false; }, duration);
}

bool World::run_until(const std::function<bool()>& done, Duration timeout) {
  const Instant deadline = now() + timeout;
  while (!done()) {
    if (!scheduler_.step(deadline)) return false;
    if (steps() > step_limit) throw Violation("a busy loop: the run passed its limit of steps");
  }
  return true;
}

}  // namespace fanfare::sim
