#include "config/yaml_text.h"

#include <yaml-cpp/exceptions.h>

#include <algorithm>

#include "config/placeholders.h"
#include "config/text.h"

namespace fanfare {
namespace {

// The first word on the line that starts with `*`, without its colon. One with no colon counts only if `any`.
std::string starred_word(const std::string& line, bool any) {
  constexpr std::string_view kSeparators = " \t{}[],";
  std::string fallback;
  for (size_t star = line.find('*'); star != std::string::npos; star = line.find('*', star + 1)) {
    if (star > 0 && kSeparators.find(line[star - 1]) == std::string_view::npos) continue;
    const std::string word = line.substr(star, line.find_first_of(kSeparators, star) - star);
    if (word.ends_with(':')) return word.substr(0, word.size() - 1);
    if (any && fallback.empty()) fallback = word;
  }
  return fallback;
}

}  // namespace

// yaml-cpp silently misreads two things: lines that end in CR alone, which it takes for one line, and a quote that is
// still open after the last line break, which it closes. Text with a NUL is UTF-16, whose bytes are not characters.
YamlText::YamlText(std::string_view yaml) : text_(yaml) {
  if (text_.find('\n') == std::string::npos) std::replace(text_.begin(), text_.end(), '\r', '\n');
  if (text_.find('\0') != std::string::npos) return;
  text_.erase(text_.find_last_not_of(" \t\r\n") + 1);
  replace_braces();
}

void YamlText::replace_braces() {
  std::string spare = "\xf5\xf6\xf7\xf8\xf9\xfa\xfb\xfc\xfd";  // UTF-8 never uses these, so no YAML escape gives one.
  std::erase_if(spare, [this](char byte) { return text_.find(byte) != std::string::npos; });
  if (spare.size() < 2) return;
  opening_ = spare[0];
  closing_ = spare[1];
  for (size_t start = text_.find("${"); start != std::string::npos; start = text_.find("${", start + 1)) {
    // A brace after a quote or on another line may close a mapping.
    const size_t end = text_.find_first_of("{}\"'\n", start + 2);
    if (end == std::string::npos || text_[end] != '}') continue;
    text_[start + 1] = opening_;
    text_[end] = closing_;
  }
}

std::string YamlText::restore(std::string_view part) const {
  std::string original{part};
  std::replace(original.begin(), original.end(), opening_, '{');
  std::replace(original.begin(), original.end(), closing_, '}');
  return original;
}

std::string YamlText::line_at(int index) const {
  std::string_view rest = text_;
  for (int i = 0; i < index; ++i) {
    const size_t end = rest.find('\n');
    rest = end == std::string_view::npos ? "" : rest.substr(end + 1);
  }
  std::string line = restore(rest.substr(0, rest.find('\n')));
  std::erase(line, '\0');  // What is left of UTF-16 is legible enough.
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

std::string YamlText::explain(const std::string& message, int line_index) const {
  const std::string line = line_at(line_index);
  if (const std::string word = starred_word(line, message.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR)); !word.empty()) {
    return printable(word) + ": YAML reads a leading * as an alias, and no anchor has this name; if it is a pattern, " +
           "put it in quotes: " + in_quotes(word);
  }
  std::string cure = "check the indentation, brackets and quotes on this line and the one before";
  if (has_placeholder(line)) cure = "put each value that has a ${ in quotes, and " + cure;
  if (line.starts_with("```")) cure = "remove the lines of backticks, which belong to the page that it was copied from";
  if (text_.find("\n=======") != std::string::npos) cure = "resolve the merge conflict";
  if (line.find('\t') != std::string::npos) cure = "indent with spaces, not tabs";
  if (const size_t space = text_.find("\u00a0"); space != std::string::npos) {
    const std::string_view before{text_.data(), space};
    cure += "; line " + std::to_string(1 + std::count(before.begin(), before.end(), '\n')) +
            " has a no-break space, which YAML does not take for a space";
  }
  return "not YAML (" + printable(message) + ") at " + (line.empty() ? "the end" : in_quotes(line)) + "; " + cure;
}

}  // namespace fanfare
