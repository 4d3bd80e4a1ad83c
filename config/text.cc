#include "config/text.h"

#include <fanfare/error.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cctype>
#include <numeric>
#include <vector>

namespace fanfare {
namespace {

namespace utf = boost::locale::utf;

// Removes the first character. A byte that starts none is taken alone, as utf::illegal.
utf::code_point take_character(std::string_view& text) {
  const char* next = text.data();
  const utf::code_point character = utf::utf_traits<char>::decode(next, text.data() + text.size());
  const bool decoded = utf::is_valid_codepoint(character);
  text.remove_prefix(decoded ? next - text.data() : 1);
  return decoded ? character : utf::illegal;
}

bool is_unprintable(utf::code_point c) {
  const bool control = c < 0x20 || (c >= 0x7f && c <= 0x9f);
  const bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069) || c == 0x200e || c == 0x200f;
  return control || reorders || c == 0xfeff || c == utf::illegal;
}

bool is_space(utf::code_point c) {
  return c == ' ' || (c >= '\t' && c <= '\r') || c == 0xa0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200b) ||
         c == 0x202f || c == 0x205f || c == 0x3000;
}

bool has_any(std::string_view text, bool (*is_sought)(utf::code_point)) {
  while (!text.empty()) {
    if (is_sought(take_character(text))) return true;
  }
  return false;
}

// Levenshtein's, ignoring the case of `typed`.
size_t edit_distance(std::string_view typed, std::string_view word) {
  std::vector<size_t> row(word.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : typed) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < word.size(); ++i) {
      const size_t replaced = diagonal + (std::tolower(static_cast<unsigned char>(letter)) == word[i] ? 0 : 1);
      diagonal = row[i + 1];
      row[i + 1] = std::min({replaced, row[i] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

bool is_printable(std::string_view text) { return !has_any(text, is_unprintable); }

bool has_whitespace(std::string_view text) { return has_any(text, is_space); }

std::string_view first_character(std::string_view text) {
  std::string_view rest = text;
  take_character(rest);
  return text.substr(0, text.size() - rest.size());
}

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string safe;
  while (!text.empty()) {
    const std::string_view before = text;
    const bool escape = is_unprintable(take_character(text));
    for (const char byte : before.substr(0, before.size() - text.size())) {
      if (escape) {
        safe += {'\\', 'x', kDigits[(byte >> 4) & 0xf], kDigits[byte & 0xf]};
      } else {
        safe += byte;
      }
    }
  }
  return safe;
}

std::string in_quotes(std::string_view text) {
  constexpr size_t kShownCharacters = 80;
  std::string_view rest = text;
  for (size_t shown = 0; shown < kShownCharacters && !rest.empty(); ++shown) take_character(rest);
  return '"' + printable(text.substr(0, text.size() - rest.size())) + (rest.empty() ? "\"" : "...\"");
}

std::string one_of(std::span<const std::string_view> words) {
  std::string list;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i > 0) list += i + 1 == words.size() ? " or " : ", ";
    list += words[i];
  }
  return list;
}

size_t index_of_choice(std::string_view typed, std::span<const std::string_view> words) {
  const auto found = std::find(words.begin(), words.end(), typed);
  if (found == words.end()) refuse(typed, "is not a choice here; write " + one_of(words));
  return found - words.begin();
}

std::string_view nearest(std::string_view typed, std::span<const std::string_view> words) {
  std::string_view best;
  size_t least = typed.size() + 1;
  for (const std::string_view word : words) {
    const size_t distance = edit_distance(typed, word);
    const bool shortened = typed.size() >= 4 && word.find(typed) != std::string_view::npos;
    if (distance < least && (shortened || 2 * distance <= std::max(typed.size(), word.size()))) {
      best = word;
      least = distance;
    }
  }
  return best;
}

void refuse(std::string_view value, const std::string& complaint) {
  throw ConfigError(in_quotes(value) + ' ' + complaint);
}

}  // namespace fanfare
