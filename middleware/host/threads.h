#pragma once

#include <functional>
#include <system_error>
#include <thread>

#include "middleware/host/thread_plan.h"

namespace fanfare {

// Starts a thread that takes no signals. Threads that it starts in turn inherit its plan. Throws Error.
std::thread start_thread(const ThreadPlan& plan, std::function<void()> body);

// For what std::thread's constructor threw.
[[noreturn]] void throw_thread_error(const std::string& name, const std::system_error& error);

}  // namespace fanfare
