#include "tools/cli/stop.h"

#include <fanfare/config.h>
#include <sys/time.h>

#include <atomic>
#include <csignal>

namespace fanfare::cli {
namespace {

enum class Cause { kNone, kInterrupt, kTimeout };

std::atomic<Cause> first_cause{Cause::kNone};

timeval to_timeval(std::chrono::nanoseconds duration) {
  const int64_t microseconds = duration.count() / 1000 + 1;  // Zero would disarm the timer.
  return {microseconds / 1'000'000, microseconds % 1'000'000};
}

// The alarm repeats, because the first may come just before a call blocks.
void start_alarm(std::chrono::nanoseconds delay) {
  const itimerval timer{.it_interval = to_timeval(kStopCheckPeriod), .it_value = to_timeval(delay)};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

void on_signal(int signal) {
  Cause none = Cause::kNone;
  if (first_cause.compare_exchange_strong(none, signal == SIGALRM ? Cause::kTimeout : Cause::kInterrupt)) {
    start_alarm(kStopCheckPeriod);
  }
}

}  // namespace

void catch_signals() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  for (const int signal : {SIGINT, SIGTERM, SIGALRM}) sigaction(signal, &action, nullptr);
  action.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &action, nullptr);
}

void stop_after(std::chrono::nanoseconds timeout) {
  if (timeout != kNever && !should_stop()) start_alarm(timeout);
}

bool interrupted() { return first_cause.load(std::memory_order_relaxed) == Cause::kInterrupt; }

bool timed_out() { return first_cause.load(std::memory_order_relaxed) == Cause::kTimeout; }

}  // namespace fanfare::cli
