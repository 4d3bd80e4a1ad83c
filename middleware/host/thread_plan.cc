#include "middleware/host/thread_plan.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace fanfare {
namespace {

// What taskset, a cpuset or a service manager gave the whole process, before the program could pin a thread.
cpu_set_t mask_at_load;

cpu_set_t mask_of(pid_t thread) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  ::sched_getaffinity(thread, sizeof mask, &mask);
  return mask;
}

// The priority puts it ahead of the static objects of a program that links Fanfare statically.
[[gnu::constructor(101)]] void note_mask_at_load() { mask_at_load = mask_of(::getpid()); }

std::vector<int> cpus_in(const cpu_set_t& mask) {
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

bool runs_in_real_time() {
  const int policy = ::sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
  return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}

// A mask of several CPUs is taken as meant for Fanfare too, and a mask of one only if the whole process began with it.
std::vector<int> process_cpus() {
  std::vector<int> callers = cpus_in(mask_of(0));
  if (callers.size() != 1) return callers;
  std::vector<int> cpus = cpus_in(mask_of(::getpid()));
  if (cpus.size() <= 1) cpus = cpus_in(mask_at_load);
  // A thread that wakes behind a real-time one waits until the kernel moves it, so keep away if that leaves a choice.
  if (cpus.size() > 2 && runs_in_real_time()) std::erase(cpus, callers.front());
  return cpus;
}

}  // namespace

ThreadPlan plan_housekeeping_thread(const Config& config, const std::string& name) {
  if (!config.housekeeping_cpus.empty()) return {name, config.housekeeping_cpus, "housekeeping_cpus"};
  const std::vector<int> all = process_cpus();
  std::vector<int> spare = all;
  for (const RailConfig& rail : config.rails) std::erase(spare, rail.cpu.value_or(-1));
  return {name, spare.empty() ? all : spare};
}

ThreadPlan plan_rail_thread(const RailConfig& rail, size_t index) {
  const std::string path = "rails[" + std::to_string(index) + "]";
  const bool real_time = rail.scheduling != Scheduling::kNormal;
  if (rlimit limit{}; real_time && ::getrlimit(RLIMIT_RTTIME, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    throw ConfigError(path + ".scheduling: the kernel would kill this process once the rail had been busy for " +
                      std::to_string(limit.rlim_cur) + " microseconds. Lift RLIMIT_RTTIME (ulimit -R unlimited, or " +
                      "LimitRTTIME=infinity), or use `scheduling: normal`");
  }
  return {.name = "fanfare-rail-" + std::to_string(index),
          .cpus = rail.cpu ? std::vector{*rail.cpu} : process_cpus(),
          .cpus_setting = rail.cpu ? path + ".cpu" : "",
          .scheduling = rail.scheduling,
          .priority = real_time ? rail.scheduling_priority : 0,
          .scheduling_setting = path + ".scheduling"};
}

std::string starvation_warning(const ThreadPlan& plan) {
  const std::vector<int> callers = cpus_in(mask_of(0));
  sched_param own{};
  ::sched_getparam(0, &own);
  if (!runs_in_real_time() || callers.size() != 1 || plan.cpus != callers || plan.priority > own.sched_priority)
    return "";
  return "the thread that made this node is real-time and pinned to CPU " + std::to_string(callers.front()) + ", and " +
         plan.name + " may run nowhere else, so it starves unless that thread sleeps. Name other CPUs in " +
         "`housekeeping_cpus` and each rail's `cpu`, or give the process more of them";
}

int apply_cpus(const ThreadPlan& plan) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int cpu : plan.cpus) CPU_SET(cpu, &mask);
  const cpu_set_t inherited = mask_of(0);
  if (plan.cpus.empty() || CPU_EQUAL(&mask, &inherited)) return 0;
  return ::sched_setaffinity(0, sizeof mask, &mask) == 0 ? 0 : errno;
}

// `normal` keeps a nice value, SCHED_BATCH and SCHED_IDLE, which starve nobody.
int apply_scheduling(const ThreadPlan& plan) {
  if (plan.scheduling == Scheduling::kNormal && !runs_in_real_time()) return 0;
  const int policy = plan.scheduling == Scheduling::kFifo         ? SCHED_FIFO
                     : plan.scheduling == Scheduling::kRoundRobin ? SCHED_RR
                                                                  : SCHED_OTHER;
  const sched_param parameters{.sched_priority = plan.priority};
  return ::pthread_setschedparam(::pthread_self(), policy, &parameters);
}

}  // namespace fanfare
