#include "tools/cli/console.h"

#include <unistd.h>

#include <atomic>
#include <string>

#include "config/text.h"

namespace fanfare::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::atomic<bool> progress_shown{false};

// One write, so that lines from two threads never mix. A failure has nowhere to be reported.
void write_error_stream(const std::string& text) {
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace

void say(std::string_view line) {
  write_error_stream(std::string{progress_shown.exchange(false) ? kEraseLine : ""} + printable(line) + '\n');
}

void show_progress(std::string_view line) {
  if (isatty(STDERR_FILENO) == 0) return;
  progress_shown = true;
  write_error_stream(std::string{kEraseLine} + printable(line));
}

void say_log_line(LogLevel level, std::string_view line) {
  say(std::string{level == LogLevel::kWarning ? "warning: " : ""}.append(line));
}

}  // namespace fanfare::cli
