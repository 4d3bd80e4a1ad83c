// Ending a command early, for Ctrl-C or a timeout. A command asks between waits of at most kStopCheckPeriod. Once a
// stop is due, a system call that blocks on the main thread fails with EINTR.
#pragma once

#include <chrono>

namespace fanfare::cli {

inline constexpr std::chrono::milliseconds kStopCheckPeriod{50};

// Catches SIGINT and SIGTERM, and turns SIGPIPE into EPIPE. `main` calls it before any command.
void catch_signals();

// Starts the clock for `timed_out`. kNever starts none.
void stop_after(std::chrono::nanoseconds timeout);

// Each is one load, and any thread may ask.
bool interrupted();
bool timed_out();
inline bool should_stop() { return interrupted() || timed_out(); }

}  // namespace fanfare::cli
