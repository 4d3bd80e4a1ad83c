#include <fanfare/segment.h>

#include <charconv>

#include "config/limits.h"
#include "config/text.h"

namespace fanfare {
namespace {

constexpr std::string_view kEmptySymbol = "%";

// Nodes meet only if they spell a symbol alike, so this set can never change. docs/topics.md lists it.
bool needs_escape(std::string_view character) {
  return character.find_first_of("%.*#") == 0 || !is_printable(character) || has_whitespace(character);
}

}  // namespace

std::string escape_segment(std::string_view symbol) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string segment{symbol.empty() ? kEmptySymbol : ""};
  for (std::string_view rest = symbol; !rest.empty();) {
    const std::string_view character = first_character(rest);
    rest.remove_prefix(character.size());
    if (needs_escape(character)) {
      for (const char byte : character) segment += {'%', kDigits[(byte >> 4) & 0xf], kDigits[byte & 0xf]};
    } else {
      segment += character;
    }
    if (segment.size() > limits::kNameBytes) {
      refuse(symbol, "takes more than a topic's " + std::to_string(limits::kNameBytes) +
                         " bytes once it is escaped; shorten it, or send it in the message");
    }
  }
  return segment;
}

std::string unescape_segment(std::string_view segment) {
  if (segment == kEmptySymbol) return {};
  if (segment.find('.') != std::string_view::npos) {
    refuse(segment, "is more than one segment; split the topic at its dots, and unescape each part");
  }
  std::string symbol;
  for (size_t i = 0; i < segment.size(); ++i) {
    auto byte = static_cast<unsigned char>(segment[i]);
    if (byte == '%') {
      const std::string_view digits = segment.substr(i + 1, 2);
      if (digits.size() < 2 || std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end()) {
        refuse(segment, "has a % without two hexadecimal digits after it, so it was not escaped; a % is written %25");
      }
      i += digits.size();
    }
    symbol += static_cast<char>(byte);
  }
  if (const std::string proper = escape_segment(symbol); proper != segment) {
    refuse(segment, "is not how a symbol is escaped; write \"" + proper + '"');
  }
  return symbol;
}

}  // namespace fanfare
