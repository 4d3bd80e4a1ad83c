#include "middleware/host/threads.h"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>

namespace fanfare {
namespace {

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

// Each thread copes with a shortage by itself, so any exception here is a bug, and may have left the node's state half
// changed. Catching it names Fanfare and the thread in the message.
void run_or_abort(const std::string& name, const std::function<void()>& body) try {
  body();
} catch (const std::exception& error) {
  std::fprintf(stderr, "fanfare: the thread %s cannot go on: %s\n", name.c_str(), error.what());
  std::abort();
}

// Where libstdc++ came with a plugin, a thread's first exception allocates its storage, and aborts if it cannot.
void prepare_for_exceptions() { [[maybe_unused]] const volatile int pending = std::uncaught_exceptions(); }

struct Refusal {
  int cpus = 0;  // Each is an errno value.
  int scheduling = 0;
};

// Not a std::promise, whose destructor allocates if the thread never started, and aborts if it cannot.
class Handshake {
 public:
  void answer(Refusal refusal) {
    const std::scoped_lock lock{mutex_};
    answer_ = refusal;
    answered_.notify_one();
  }

  Refusal wait() {
    std::unique_lock lock{mutex_};
    answered_.wait(lock, [this] { return answer_.has_value(); });
    return answer_.value();
  }

 private:
  std::mutex mutex_;
  std::condition_variable answered_;
  std::optional<Refusal> answer_;
};

// Only what a setting asked for must succeed. A cpuset may have moved away from the CPUs that were chosen by default.
Refusal adopt(const ThreadPlan& plan) {
  ::pthread_setname_np(::pthread_self(), plan.name.c_str());
  const int cpus = apply_cpus(plan);
  const int scheduling = apply_scheduling(plan);
  return {plan.cpus_setting.empty() ? 0 : cpus, plan.scheduling == Scheduling::kNormal ? 0 : scheduling};
}

[[noreturn]] void throw_refusal(const ThreadPlan& plan, Refusal refusal) {
  if (refusal.cpus != 0) {
    throw ConfigError(plan.cpus_setting + ": this process may not run on CPU " + std::to_string(plan.cpus.front()) +
                      ". Choose one that is online and in its cpuset");
  }
  const std::string priority = std::to_string(plan.priority);
  throw ConfigError(plan.scheduling_setting + ": this process may not use real-time priority " + priority + ": " +
                    std::generic_category().message(refusal.scheduling) + ". Allow it with `ulimit -r " + priority +
                    "`, LimitRTPRIO or CAP_SYS_NICE, and give its cgroup real-time runtime if that has a limit; or " +
                    "use `scheduling: normal`");
}

}  // namespace

std::thread start_thread(const ThreadPlan& plan, std::function<void()> body) {
  Handshake handshake;
  const SignalsBlocked blocked;
  std::thread thread;
  try {
    thread = std::thread{[plan, body = std::move(body), &handshake] {
      prepare_for_exceptions();
      const Refusal refusal = adopt(plan);
      handshake.answer(refusal);
      if (refusal.cpus == 0 && refusal.scheduling == 0) run_or_abort(plan.name, body);
    }};
  } catch (const std::system_error& error) {
    throw_thread_error(plan.name, error);
  }
  const Refusal refusal = handshake.wait();
  if (refusal.cpus == 0 && refusal.scheduling == 0) return thread;
  thread.join();
  throw_refusal(plan, refusal);
}

void throw_thread_error(const std::string& name, const std::system_error& error) {
  const bool deadline = ::sched_getscheduler(0) == SCHED_DEADLINE;
  throw Error("cannot start the thread " + name + ": " + error.code().message() +
              (deadline ? ". A SCHED_DEADLINE thread may start none: make the node on another thread"
                        : ". Raise the limit on threads (ulimit -u, or the cgroup's pids.max), or leave room for its "
                          "stack (ulimit -s) under ulimit -v, and under ulimit -l after mlockall"));
}

}  // namespace fanfare
