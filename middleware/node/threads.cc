#include "middleware/node/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>

namespace fanfare {
namespace {

bool pin(const std::vector<int>& cpus) {
  if (cpus.empty()) return true;
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  return ::sched_setaffinity(0, sizeof set, &set) == 0;
}

// A new thread inherits its creator's mask, so no signal can reach it before it could block them itself.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// An exception may have left the node's state half changed, so the process must abort. Catching it here names Fanfare
// and the thread in the message.
void run_or_abort(const std::string& name, const std::function<void()>& body) try {
  body();
} catch (const std::exception& error) {
  std::fprintf(stderr, "fanfare: the thread %s cannot go on: %s\n", name.c_str(), error.what());
  std::abort();
}

}  // namespace

std::thread start_thread(const std::string& name, const std::vector<int>& cpus, const std::string& setting,
                         std::function<void()> body) {
  std::promise<bool> promise;
  std::future<bool> pinned = promise.get_future();
  const SignalsBlocked blocked;
  std::thread thread{[name, cpus, body = std::move(body), promise = std::move(promise)]() mutable {
    ::pthread_setname_np(::pthread_self(), name.c_str());
    const bool placed = pin(cpus);
    promise.set_value(placed);
    if (placed) run_or_abort(name, body);
  }};
  if (pinned.get()) return thread;
  thread.join();
  throw ConfigError(setting + ": this process may not run on CPU " + std::to_string(cpus.front()) +
                    ". Choose one that is online and in its cpuset");
}

std::vector<int> housekeeping_cpus(const Config& config) {
  if (!config.housekeeping_cpus.empty()) return config.housekeeping_cpus;
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    const auto runs_there = [cpu](const RailConfig& rail) { return rail.cpu == cpu; };
    if (CPU_ISSET(cpu, &allowed) && std::none_of(config.rails.begin(), config.rails.end(), runs_there))
      cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace fanfare
