#pragma once

#include <fanfare/config.h>

#include <functional>
#include <string>
#include <thread>
#include <vector>

namespace fanfare {

// Starts a thread that takes no signals, on the given CPUs or, with none, on the caller's. `setting` names the key that
// chose them. Throws Error.
std::thread start_thread(const std::string& name, const std::vector<int>& cpus, const std::string& setting,
                         std::function<void()> body);

// `housekeeping_cpus`, or else the caller's CPUs less the rails'.
std::vector<int> housekeeping_cpus(const Config& config);

}  // namespace fanfare
