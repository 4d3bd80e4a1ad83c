#include "middleware/node/runtime.h"

#include <sched.h>
#include <sys/prctl.h>

#include "config/effective.h"
#include "middleware/node/outlet.h"
#include "middleware/node/threads.h"

namespace fanfare::detail {
namespace {

// Falling asleep and waking take about this long, so a shorter wait is spun.
constexpr Duration kShortestSleep = 10us;

// How often a caller polls rails that are not carrying what it is busy with.
constexpr Duration kQuietPoll = 100us;
constexpr uint32_t kPollsForEachClockRead = 32;

constexpr Duration kLongestYield = 1ms;
constexpr Duration kYieldPause = 20ms;

constexpr Duration kLongestWaitStep = 1ms;

}  // namespace

Runtime::Runtime(const Config& config, LogHandler on_log, const TransportFactory& open, Environment environment)
    : control_(config, open, std::move(environment)),
      context_(control_.context()),
      on_log_(std::move(on_log)),
      caller_drives_(config.threading == Threading::kCaller) {
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) rails_.push_back(&context_.rails[rail]);
  try {
    if (has_threads()) start_threads();
  } catch (...) {
    stop_threads();
    throw;
  }
}

Runtime::~Runtime() {
  service_.reset();
  stop_threads();
  control_.directory().farewell(now());
  do {
    context_.rails.catch_up();
    for (Rail* rail : rails_) rail->poll(now());
  } while (!context_.rails.has_done(context_.rails.ticket()));
}

void Runtime::start_threads() {
  threads_.push_back(
      start_thread("fanfare-control", housekeeping_cpus(config()), "housekeeping_cpus", [this] { run_control(); }));
  threads_.push_back(start_thread("fanfare-pager", housekeeping_cpus(config()), "housekeeping_cpus",
                                  [this] { context_.pager.run(); }));
  if (caller_drives_) return;
  const std::vector<RailConfig> configs = effective_rails(config());
  for (size_t index = 0; index < configs.size(); ++index) {
    const RailConfig& rail = configs[index];
    const std::string number = std::to_string(index);
    threads_.push_back(start_thread(
        "fanfare-rail-" + number, rail.cpu ? std::vector{*rail.cpu} : std::vector<int>{}, "rails[" + number + "].cpu",
        [this, index, linger = linger_of(config(), rail)] { run_rail(*rails_[index], linger); }));
  }
}

void Runtime::stop_threads() {
  stopping_.store(true);
  context_.pager.stop();
  context_.sleeper.bell().ring();
  for (Rail* rail : rails_) rail->alarm().sleeper.bell().ring();
  for (std::thread& thread : threads_) thread.join();
}

Instant Runtime::step_control() {
  std::unique_lock lock{mutex_};
  changed_.store(false);
  const Instant due = control_.run(now());
  const std::vector<LogLine> lines = context_.herald.take_log();
  lock.unlock();
  for (const LogLine& line : lines) {
    if (on_log_) on_log_(line.level, line.text);
  }
  return due;
}

void Runtime::run_control() {
  std::vector<pollfd> descriptors = control_.descriptors();
  for (bool last = false; !last;) {
    last = stopping_.load();
    const Instant due = step_control();
    context_.sleeper.announce_nap();
    const bool work =
        stopping_.load() || changed_.load() || inspect([](Control& control) { return control.has_notes(); });
    if (!work) sleep_on(descriptors, due - now());
    context_.sleeper.wake();
  }
}

void Runtime::run_rail(Rail& rail, Duration linger) {
  ::prctl(PR_SET_TIMERSLACK, 1000);  // The default, 50 µs, is as long as the protocol's timers.
  std::array descriptors{readable(rail.alarm().sleeper.descriptor()), readable(rail.transport().receive_descriptor())};
  const bool may_sleep = config().idle == Idle::kAdaptive;
  const bool shares_core = linger < kLongestYield;
  Instant yield_from = kLongAgo;
  Instant busy_at = kLongAgo;
  while (!stopping_.load(std::memory_order_relaxed)) {
    const Instant time = Clock::now();
    if (rail.poll(time)) busy_at = time;
    if (!may_sleep) continue;
    if (time - busy_at < linger || rail.sending().polls_logs()) {
      if (shares_core && !rail.sending().is_runnable() && time >= yield_from) {
        // The thread that it waits for may need this very core. But one that spins would keep it for a whole time
        // slice, and against that, sleeping does better.
        ::sched_yield();
        if (Clock::now() - time > kLongestYield) yield_from = time + kYieldPause;
      }
      continue;
    }

    const Duration rest = rail.next_wake(time) - time;
    if (rest < kShortestSleep || !rail.prepare_to_sleep()) continue;
    if (!stopping_.load()) sleep_on(descriptors, rest);
    rail.on_waking(Clock::now());
  }
}

void Runtime::end_deferrals() {
  while (deferred_ != nullptr) deferred_ = deferred_->end_deferral();
}

bool Runtime::drive() {
  end_deferrals();
  const Instant time = now();
  bool moved = false;
  for (Rail* rail : rails_) moved |= rail->poll(time);
  return moved;
}

void Runtime::drive_for_subscriber() {
  end_deferrals();
  // Reading the clock costs more than a whole poll of shared memory, so a caller that spins does it only now and then.
  const auto is_quiet = [](const Rail* rail) { return rail->is_quiet(); };
  if (polls_without_clock_ > 0 && std::all_of(rails_.begin(), rails_.end(), is_quiet)) {
    --polls_without_clock_;
    return;
  }
  const Instant time = now();
  polls_without_clock_ = time - std::exchange(clock_read_at_, time) < kQuietPoll / 4 ? kPollsForEachClockRead : 0;
  for (Rail* rail : rails_) {
    if (!rail->is_quiet() || time - rail->polled_at() >= kQuietPoll) rail->poll(time);
  }
}

void Runtime::send_now(std::span<const std::unique_ptr<Station>> stations) {
  std::array<size_t, limits::kRails> packets{};
  bool on_the_wire = false;
  for (size_t index = 0; index < stations.size(); ++index) {
    Station& station = *stations[index];
    if (!station.sender.wants_news()) continue;
    on_the_wire = true;
    packets[index] = rails_[index]->sending().transmit(station, rails_[index]->polled_at());
  }

  // The message has left. The rest is done while it travels. A stream that is off the wire still needs a pass now and
  // then: only that finishes its join, or lets a subscriber in.
  const Instant time = now();
  const bool polled_lately = time - rails_[0]->polled_at() < kQuietPoll;
  if (!on_the_wire && polled_lately && deferred_ == nullptr && rails_[0]->alarm().ready.empty()) return;
  bool more = deferred_ != nullptr || !on_the_wire;
  for (size_t index = 0; index < stations.size(); ++index) {
    Rail& rail = *rails_[index];
    more |= stations[index]->sender.has_backlog() || time - rail.polled_at() >= kQuietPoll;
    if (more) {
      rail.sending().wake(*stations[index]);
    } else {
      rail.sending().tend(*stations[index], packets[index], time);
      rail.flush(time);
    }
  }
  if (!more) return;
  // A pass sends one burst, and all that was deferred should leave now.
  while (drive() &&
         std::any_of(rails_.begin(), rails_.end(), [](Rail* rail) { return rail->sending().is_runnable(); })) {
  }
}

bool Runtime::wait_until(Duration timeout, const std::function<bool()>& done) {
  const Instant start = now();
  const Instant deadline = after(start, timeout);
  for (Instant busy_at = start;;) {
    const bool moved = caller_drives_ && has_threads() && drive();
    if (done()) return true;
    const Instant time = now();
    if (time >= deadline || !has_threads()) return false;
    if (moved) busy_at = time;
    // Spin while the wait may be short, then sleep for a share of the time that it has lasted.
    const Duration idle = time - busy_at;
    if (idle >= (caller_drives_ ? kQuietPoll : kShortestSleep)) {
      nap(-1, std::min(deadline, time + std::min(idle / 4, kLongestWaitStep)));
    }
  }
}

void Runtime::wait_for_rails() {
  const Rails::Ticket ticket = inspect([](Control& control) { return control.context().rails.ticket(); });
  wait_until(kNever, [&] {
    return inspect([&](Control& control) {
      const bool done = control.context().rails.has_done(ticket);
      control.context().rails.catch_up();
      return done;
    });
  });
}

void Runtime::nap(int descriptor, Instant deadline) {
  std::array<pollfd, 1 + 2 * limits::kRails> descriptors{readable(descriptor)};
  const std::span<Rail* const> rails = std::span{rails_}.first(caller_drives_ ? rails_.size() : 0);
  const Instant time = now();
  size_t count = 1;
  for (Rail* rail : rails) {
    deadline = rail->prepare_to_sleep() ? std::min(deadline, rail->next_wake(time)) : time;
    descriptors[count++] = readable(rail->alarm().sleeper.descriptor());
    descriptors[count++] = readable(rail->transport().receive_descriptor());
  }
  if (deadline > time) sleep_on(std::span{descriptors}.first(count), deadline - time);
  for (Rail* rail : rails) rail->on_waking(now());
}

}  // namespace fanfare::detail
