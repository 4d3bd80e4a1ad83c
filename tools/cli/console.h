// Standard error, for people. Any thread. Whatever a terminal would obey is escaped.
#pragma once

#include <fanfare/node.h>

#include <string_view>

namespace fanfare::cli {

// Writes one whole line, over the progress line if there is one.
void say(std::string_view line);

// Replaces the progress line. It does nothing unless standard error is a terminal.
void show_progress(std::string_view line);

// Says a node's log lines.
void say_log_line(LogLevel level, std::string_view line);

}  // namespace fanfare::cli
