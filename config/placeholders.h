// `${NAME}` and `${NAME:-default}` in a configuration's values. Any thread, while no other changes the environment.
#pragma once

#include <string>
#include <string_view>

namespace fanfare {

// Whether expanding may change or refuse it.
inline bool has_placeholder(std::string_view value) { return value.find("${") != std::string_view::npos; }

// Replaces each placeholder from the environment, and `$${` by `${`. What it puts in is never looked at again.
// Throws ConfigError with the value and the cure.
std::string expand_placeholders(std::string_view value);

}  // namespace fanfare
