// Where, and under which policy, a node's threads run. A new thread inherits both from the thread that makes the node,
// which may be pinned and real-time for reasons of its own.
#pragma once

#include <fanfare/config.h>

#include <string>
#include <vector>

namespace fanfare {

struct ThreadPlan {
  std::string name;
  std::vector<int> cpus;     // With none, the caller's.
  std::string cpus_setting;  // The key that chose them, if one did.
  Scheduling scheduling = Scheduling::kNormal;
  int priority = 0;
  std::string scheduling_setting;
};

// Call these on the thread that makes the node.

ThreadPlan plan_housekeeping_thread(const Config& config, const std::string& name);

// Throws ConfigError for a policy under which the kernel would kill the process.
ThreadPlan plan_rail_thread(const RailConfig& rail, size_t index);

// A warning if the thread could run only while a real-time caller sleeps. Otherwise empty.
std::string starvation_warning(const ThreadPlan& plan);

// On the new thread. Each returns an errno value, or 0.
int apply_cpus(const ThreadPlan& plan);
int apply_scheduling(const ThreadPlan& plan);

}  // namespace fanfare
