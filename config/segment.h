// Any text as one segment of a topic, for symbols such as "ES H4", "BRK.B" and ".SPX". Any thread. Both functions
// allocate, so call them when opening a topic rather than for each message.
#pragma once

#include <fanfare/error.h>
#include <fanfare/export.h>

#include <string>
#include <string_view>

namespace fanfare {

// Writes each byte that a segment cannot hold, and each `%`, as `%` and two hexadecimal digits: "ES%20H4", "BRK%2EB".
// The empty symbol is "%". No release changes a spelling, and every release takes it as a name. Throws ConfigError if
// the result is longer than a topic may be.
FANFARE_API std::string escape_segment(std::string_view symbol);

// The reverse. Throws ConfigError for text that escape_segment never returns, so no two segments give one symbol.
FANFARE_API std::string unescape_segment(std::string_view segment);

}  // namespace fanfare
