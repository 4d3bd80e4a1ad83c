#include "config/placeholders.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "config/limits.h"
#include "config/text.h"

namespace fanfare {
namespace {

struct Placeholder {
  std::string name;
  std::optional<std::string_view> fallback;
  size_t size;  // From the `$` to the `}`.
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_variable_name(std::string_view name) {
  const auto fits = [](char c) { return (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '_' || is_digit(c); };
  return !name.empty() && name.size() <= limits::kNameBytes && !is_digit(name.front()) &&
         std::all_of(name.begin(), name.end(), fits);
}

// `rest` is the part of `value` that starts with the placeholder.
Placeholder read_placeholder(std::string_view value, std::string_view rest) {
  const size_t end = rest.find('}');
  if (end == std::string_view::npos) {
    refuse(value,
           "has a ${ that is never closed; add the }, put the whole value in quotes, or write $${ for the text ${");
  }
  const std::string_view inside = rest.substr(2, end - 2);
  if (has_placeholder(inside)) refuse(value, "has a placeholder inside another; write the default as plain text");
  const size_t separator = inside.find(":-");
  const std::string_view name = inside.substr(0, separator);
  if (!is_variable_name(name)) {
    refuse(rest.substr(0, end + 1),
           "is not a placeholder; write ${NAME} or ${NAME:-default}, with a name of letters, digits and _, "
           "or $${ for the text ${");
  }
  Placeholder placeholder{.name = std::string{name}, .size = end + 1};
  if (separator != std::string_view::npos) placeholder.fallback = inside.substr(separator + 2);
  return placeholder;
}

std::string_view value_of(const Placeholder& placeholder, std::string_view value) {
  const std::string& name = placeholder.name;
  // Not secure_getenv, which would silently give a program with file capabilities, as for XDP, every default.
  const char* const found = std::getenv(name.c_str());
  if (found != nullptr && *found != '\0') return found;
  if (placeholder.fallback) return *placeholder.fallback;

  const std::string cure = "; set it in this process's environment, or give a default, as in ${" + name + ":-value}";
  if (found == nullptr) refuse(value, "needs the variable " + name + ", which is not set" + cure);
  // An empty value switches some keys off, as it would leave a rail on loopback for `subnet`.
  if (value.size() == placeholder.size) refuse(value, "needs the variable " + name + ", which is empty" + cure);
  return "";
}

}  // namespace

std::string expand_placeholders(std::string_view value) {
  if (!has_placeholder(value)) return std::string{value};
  std::string expanded;
  for (std::string_view rest = value; !rest.empty();) {
    if (rest.starts_with("$${")) {
      expanded += "${";
      rest.remove_prefix(3);
    } else if (rest.starts_with("${")) {
      const Placeholder placeholder = read_placeholder(value, rest);
      expanded += value_of(placeholder, value);
      rest.remove_prefix(placeholder.size);
    } else {
      expanded += rest.front();
      rest.remove_prefix(1);
    }
    if (expanded.size() > limits::kNameBytes) {
      refuse(value,
             "expands to more than " + std::to_string(limits::kNameBytes) + " bytes; shorten it or its variables");
    }
  }
  return expanded;
}

}  // namespace fanfare
