#include "tests/sim/process.h"

#include <ctime>

#include "middleware/node/node_access.h"
#include "middleware/node/runtime.h"

namespace fanfare::sim {
namespace {

Duration processor_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1s + time.tv_nsec * 1ns;
}

}  // namespace

class Process::RailThread final : public Task {
 public:
  RailThread(Process& process, Rail& rail, Port& port) : process_(process), rail_(rail), port_(port) {}

  void wake() { wake_by(process_.scheduler_.now()); }

  // A rail that polls logs is spinning, and so sees a publish without being told.
  void schedule(bool published) {
    const bool at_once = port_.has_arrivals() || (published && rail_.sending().polls_logs());
    const Instant now = process_.scheduler_.now();
    wake_by(at_once ? now : rail_.next_wake(now));
  }

 private:
  void wake_by(Instant due) {
    due = std::max(due, busy_until_);
    if (due >= due_) return;
    due_ = due;
    process_.wake(*this, due);
  }

  void run() override {
    due_ = kEndOfTime;
    if (!process_.is_running()) return;
    const Instant now = process_.scheduler_.now();
    const Machine& machine = process_.machine_;
    rail_.on_waking(now);
    std::optional<Duration>& timed = process_.rail_time_;
    if (timed) *timed -= processor_time();
    rail_.poll(now);
    if (timed) *timed += processor_time();
    busy_until_ = now + machine.pass_time + static_cast<int64_t>(port_.last_burst()) * machine.packet_time;
    process_.after_node_work();
  }

  Process& process_;
  Rail& rail_;
  Port& port_;
  Instant due_ = kEndOfTime;
  Instant busy_until_;
};

class Process::ControlThread final : public Task {
 public:
  explicit ControlThread(Process& process) : process_(process) {}

  void wake() { process_.wake(*this, process_.scheduler_.now() + process_.machine_.control_delay); }

 private:
  void run() override {
    if (!process_.is_running()) return;
    const Instant due = process_.runtime_->step_control();
    process_.wake(*this, std::max(due, process_.scheduler_.now() + process_.machine_.control_delay));
    process_.after_node_work();
  }

  Process& process_;
};

void Process::Thread::run() {
  if (!process_.is_running()) return;
  work();
  if (process_.caller_drives_) process_.after_node_work();
  process_.after_call();
}

Process::Process(Scheduler& scheduler, Network& network, uint64_t seed, Config config, const Machine& machine)
    : scheduler_(scheduler),
      random_(seed),
      machine_(machine),
      name_(config.name),
      domain_(config.domain),
      caller_drives_(config.threading == Threading::kCaller),
      control_(std::make_unique<ControlThread>(*this)) {
  config.shared_memory = false;
  const auto open = [&](const Config&, const RailConfig&) {
    return ports_.emplace_back(&network.add_port(ports_.size(), machine.link))->open();
  };
  const auto runtime = std::make_shared<detail::Runtime>(
      config, [this](LogLevel, std::string_view line) { log_.emplace_back(line); }, open,
      Environment{.now = [&scheduler] { return scheduler.now(); },
                  .seed = random_.next(),
                  .origin = machine.origin,
                  .host = "simulated",
                  .pid = 1,
                  .pretouch = false,
                  .threads = false});
  node_ = detail::NodeAccess::wrap(runtime);
  runtime_ = runtime.get();
  runtime_->inspect([this](Control& control) {
    id_ = control.context().identity.node;
    has_notes_ = [&control] { return control.has_notes(); };
  });
  for (Port* port : ports_) {
    RailThread& rail =
        *rails_.emplace_back(std::make_unique<RailThread>(*this, runtime_->rails()[port->rail()], *port));
    port->on_arrival = [&rail] { rail.wake(); };
    port->on_link_change = [this] { control_->wake(); };
  }
  after_set_up();
}

Process::~Process() = default;

void Process::wake(Task& task, Instant due) {
  const Duration jitter = machine_.scheduling_jitter;
  scheduler_.wake_by(task, std::max(due, scheduler_.now()) + (jitter > 0ns ? random_.between(0ns, jitter) : 0ns));
}

void Process::after_node_work() {
  for (Thread* thread : threads_) thread->on_node_activity();
  for (const auto& rail : rails_) rail->schedule(false);
  if (has_notes_()) control_->wake();
}

void Process::after_call() {
  for (const auto& rail : rails_) rail->schedule(true);
  if (has_notes_()) control_->wake();
}

void Process::after_set_up() {
  control_->wake();
  after_call();
}

void Process::resume() {
  if (!std::exchange(paused_, false) || !is_alive()) return;
  for (const auto& rail : rails_) rail->wake();
  control_->wake();
  for (Thread* thread : threads_) wake(*thread, scheduler_.now());
}

// The destructors say goodbye, but with the ports down nobody hears it.
void Process::kill() {
  if (!is_alive()) return;
  last_counters_ = counters();
  for (Port* port : ports_) port->set_up(false);
  for (Thread* thread : threads_) thread->on_kill();
  node_.reset();
}

uint64_t Process::counter(std::string_view name, std::optional<int> rail) const {
  std::optional<uint64_t> sum;
  for (const CounterValue& row : counters()) {
    if (row.name == name && (!rail || row.rail == *rail)) sum = sum.value_or(0) + row.value;
  }
  return sum.value();
}

void Process::add_counters_to(Totals& totals) const {
  for (const CounterValue& row : counters()) {
    if (row.value != 0) totals[row.name] += row.value;
  }
}

std::map<uint64_t, std::multiset<uint64_t>> Process::followers() {
  std::map<uint64_t, std::multiset<uint64_t>> nodes;
  const auto reports = runtime_->inspect([](Control& control) { return control.publications().reports_by_channel(); });
  for (const auto& [channel, report] : reports) {
    std::multiset<uint64_t>& of_stream = nodes[report.stream];
    for (const FollowerReport& follower : report.followers) of_stream.insert(follower.node);
  }
  return nodes;
}

uint64_t Process::memory_used() {
  return runtime_->inspect([](Control& control) { return control.context().memory.used(); });
}

}  // namespace fanfare::sim
