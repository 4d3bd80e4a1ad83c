// Text that came from a user, a file or the network. Any thread.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fanfare {

// Whether it is UTF-8 with nothing that a terminal would obey: no control character, line break or change of direction.
bool is_printable(std::string_view text);

bool has_whitespace(std::string_view text);

// The bytes of the first UTF-8 character, or the first byte alone if it starts none. `text` must not be empty.
std::string_view first_character(std::string_view text);

// Safe for a terminal: each byte of whatever is not printable becomes `\xNN`.
std::string printable(std::string_view text);

// For an error message: printable, in quotes, and cut short if it is long.
std::string in_quotes(std::string_view text);

// "a, b or c".
std::string one_of(std::span<const std::string_view> words);

// Throws ConfigError, listing the words, if `typed` is none of them.
size_t index_of_choice(std::string_view typed, std::span<const std::string_view> words);

// The word that `typed` is most likely a slip for, or nothing if none is close.
std::string_view nearest(std::string_view typed, std::span<const std::string_view> words);

// Throws ConfigError: `"value" complaint`. A complaint gives the cause, then the cure.
[[noreturn]] void refuse(std::string_view value, const std::string& complaint);

}  // namespace fanfare
