#include "config/yaml_document.h"

#include <fanfare/error.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "config/limits.h"
#include "config/text.h"
#include "config/units.h"

namespace fanfare {
namespace {

using Kind = YamlValue::Kind;

// Builds the tree from the parser's events, so that a limit stops the work as soon as it is passed. An alias shares
// its anchor's value.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::deque<YamlValue>& values, const std::string& origin) : values_(values), origin_(origin) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    // One empty document may follow, since files often end in `---`.
    if (++documents_ > 2) refuse_second_document(mark);
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(Kind::kEmpty, mark, anchor);
    close();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    open(Kind::kScalar, mark, anchor).text = text;
    count(text.size(), mark);
    close();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(mark.line + 1, "an alias is used inside its own anchor; write the value out");
    count(found->second.bytes, mark);
    attach(found->second.value);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::kList, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::kMapping, mark, anchor);
  }
  void OnMapEnd() override {
    pair_up(*open_.back().value);
    close();
  }

 private:
  struct Open {
    YamlValue* value;
    YAML::anchor_t anchor;
    size_t bytes_before;
  };

  struct Anchored {
    const YamlValue* value;
    size_t bytes;
  };

  [[noreturn]] void fail(int line, const std::string& complaint) const {
    throw ConfigError(place_in(origin_, line) + complaint);
  }

  [[noreturn]] void refuse_second_document(const YAML::Mark& mark) const {
    fail(mark.line + 1, "text follows the end of the document; keep one, and look for a stray ---, comma or indent");
  }

  void count(size_t bytes, const YAML::Mark& mark) {
    expanded_bytes_ += bytes;
    if (expanded_bytes_ > limits::kExpandedConfigBytes) {
      fail(mark.line + 1, "aliases expand to more than " + format_size(limits::kExpandedConfigBytes) +
                              "; use fewer, and cover many topics with one pattern");
    }
  }

  YamlValue& open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (documents_ > 1 && kind != Kind::kEmpty) refuse_second_document(mark);
    if (open_.size() > limits::kConfigDepth) {
      fail(mark.line + 1, "values are nested more than " + std::to_string(limits::kConfigDepth) +
                              " deep; look for a bracket that is never closed");
    }
    open_.push_back({&values_.emplace_back(YamlValue{kind, mark.line + 1}), anchor, expanded_bytes_});
    count(1, mark);
    return *open_.back().value;
  }

  void close() {
    const Open done = open_.back();
    open_.pop_back();
    if (done.anchor != YAML::NullAnchor) anchors_[done.anchor] = {done.value, expanded_bytes_ - done.bytes_before};
    attach(done.value);
  }

  void attach(const YamlValue* value) {
    if (!open_.empty()) open_.back().value->items.push_back(value);
  }

  // Until now a mapping's keys and values have alternated in `items`.
  void pair_up(YamlValue& mapping) const {
    std::map<std::string_view, YamlValue::Entry> seen;
    std::vector<const YamlValue*> merged;
    for (size_t i = 0; i + 1 < mapping.items.size(); i += 2) {
      const YamlValue::Entry entry{mapping.items[i], mapping.items[i + 1]};
      if (entry.key->kind != Kind::kScalar) {
        fail(entry.key->line, "found " + entry.key->describe() + " where a key belongs; write a name, in quotes");
      }
      if (const auto [first, is_new] = seen.emplace(entry.key->text, entry); !is_new) {
        fail(entry.key->line, printable(entry.key->text) + ": duplicate key, set to " + entry.value->describe() +
                                  " here and to " + first->second.value->describe() + " on line " +
                                  std::to_string(first->second.key->line) + "; keep one");
      }
      if (entry.key->text != "<<") {
        mapping.entries.push_back(entry);
      } else {
        merged = entry.value->kind == Kind::kList ? entry.value->items : std::vector{entry.value};
      }
    }
    for (const YamlValue* source : merged) {
      if (source->kind != Kind::kMapping) {
        fail(seen.at("<<").key->line, "<<: " + source->describe() + " cannot be merged; give the alias of a mapping");
      }
      for (const YamlValue::Entry& entry : source->entries) {
        if (seen.emplace(entry.key->text, entry).second) mapping.entries.push_back(entry);
      }
    }
    mapping.items.clear();
  }

  std::deque<YamlValue>& values_;
  const std::string& origin_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  size_t expanded_bytes_ = 0;
  int documents_ = 0;
};

// yaml-cpp silently misreads two things: lines that end in CR alone, which it takes for one line, and a quote that is
// still open after the last line break, which it closes. Text with a NUL is UTF-16, and must keep its length.
std::string without_pitfalls(std::string yaml) {
  if (yaml.find('\n') == std::string::npos) std::replace(yaml.begin(), yaml.end(), '\r', '\n');
  if (yaml.find('\0') == std::string::npos) yaml.erase(yaml.find_last_not_of(" \t\r\n") + 1);
  return yaml;
}

std::string line_of(const std::string& yaml, int index) {
  std::istringstream lines{yaml};
  std::string line;
  for (int i = 0; i <= index; ++i) {
    if (!std::getline(lines, line)) return "";
  }
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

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

std::string explain(const YAML::Exception& error, const std::string& yaml) {
  const std::string line = line_of(yaml, error.mark.line);
  if (const std::string word = starred_word(line, error.msg.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR));
      !word.empty()) {
    return printable(word) + ": YAML reads a leading * as an alias, and no anchor has this name; if it is a pattern, " +
           "put it in quotes: " + in_quotes(word);
  }
  std::string cure = "check the indentation, brackets and quotes on this line and the one before";
  if (line.find('\t') != std::string::npos) cure = "indent with spaces, not tabs";
  if (const size_t space = yaml.find("\u00a0"); space != std::string::npos) {
    const std::string_view before{yaml.data(), space};
    cure += "; line " + std::to_string(1 + std::count(before.begin(), before.end(), '\n')) +
            " has a no-break space, which YAML does not take for a space";
  }
  return "not YAML (" + printable(error.msg) + ") at " + (line.empty() ? "the end" : in_quotes(line)) + "; " + cure;
}

}  // namespace

std::string YamlValue::describe() const {
  if (kind == Kind::kScalar) return in_quotes(text);
  if (kind == Kind::kEmpty) return "nothing";
  return kind == Kind::kList ? "a list" : "a mapping";
}

YamlDocument::YamlDocument(std::string_view yaml, const std::string& origin) {
  if (yaml.size() > limits::kConfigBytes) {
    throw ConfigError(printable(origin) + ": a configuration may be at most " + format_size(limits::kConfigBytes) +
                      "; cover many topics with one pattern");
  }
  const std::string text = without_pitfalls(std::string{yaml});
  std::istringstream stream{text};
  TreeBuilder builder{values_, origin};
  try {
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      throw ConfigError(place_in(origin, values_.empty() ? 1 : values_.back().line) +
                        "a quote that opens on or just after this line is never closed; close it");
    }
    throw ConfigError(place_in(origin, error.mark.line + 1) + explain(error, text));
  }
  if (values_.empty()) values_.emplace_back();
}

std::string place_in(const std::string& origin, int line) {
  return printable(origin) + ':' + std::to_string(line) + ": ";
}

}  // namespace fanfare
