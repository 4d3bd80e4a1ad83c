#include "config/yaml_document.h"

#include <fanfare/error.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "config/limits.h"
#include "config/text.h"
#include "config/units.h"
#include "config/yaml_text.h"

namespace fanfare {
namespace {

using Kind = YamlValue::Kind;

// Whether a value means the same without it. The parser gives "?" or "!" where there is none.
bool is_harmless_tag(std::string_view tag) {
  constexpr std::string_view kStandard = "tag:yaml.org,2002:";
  constexpr auto kTypes = std::to_array<std::string_view>(
      {"str", "int", "float", "bool", "null", "timestamp", "seq", "map", "set", "merge"});
  if (!tag.starts_with(kStandard)) return tag == "?" || tag == "!";
  return std::find(kTypes.begin(), kTypes.end(), tag.substr(kStandard.size())) != kTypes.end();
}

// Builds the tree from the parser's events, so that a mistake or a limit stops the work as soon as it is met. An alias
// shares its anchor's value.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::deque<YamlValue>& values, const YamlText& text, const std::string& origin)
      : values_(values), text_(text), origin_(origin) {}

  // Where in the text the latest value starts.
  int position() const { return position_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // One empty document may follow, since files often end in `---`.
    if (++documents_ > 2) refuse_second_document(mark);
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(Kind::kEmpty, mark, "?", anchor);
    close();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    open(Kind::kScalar, mark, tag, anchor).text = text_.restore(text);
    count(text.size(), mark);
    close();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(mark.line + 1, "an alias is used inside its own anchor; write the value out");
    count(found->second.bytes, mark);
    attach(found->second.value);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::kList, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::kMapping, mark, tag, anchor);
  }
  void OnMapEnd() override {
    merge(open_.back());
    close();
  }

 private:
  struct Open {
    YamlValue* value;
    YAML::anchor_t anchor;
    size_t bytes_before;
    const YamlValue* key = nullptr;  // Of a mapping, while it awaits its value.
    std::map<std::string_view, YamlValue::Entry> entries_by_key;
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
    position_ = mark.pos;
    expanded_bytes_ += bytes;
    if (expanded_bytes_ > limits::kExpandedConfigBytes) {
      fail(mark.line + 1, "aliases expand to more than " + format_size(limits::kExpandedConfigBytes) +
                              "; use fewer, and cover many topics with one pattern");
    }
  }

  // "key: " for the innermost key whose value is being read.
  std::string current_key() const {
    const auto found = std::find_if(open_.rbegin(), open_.rend(), [](const Open& open) { return open.key != nullptr; });
    return found == open_.rend() ? "" : printable(found->key->text.substr(0, limits::kNameBytes)) + ": ";
  }

  YamlValue& open(Kind kind, const YAML::Mark& mark, std::string_view tag, YAML::anchor_t anchor) {
    count(1, mark);
    if (!is_harmless_tag(tag)) {
      fail(mark.line + 1, current_key() + in_quotes(text_.restore(tag)) +
                              " is an unknown tag; remove it. For a value from the environment, write ${NAME} or "
                              "${NAME:-default} with no tag");
    }
    if (documents_ > 1 && kind != Kind::kEmpty) refuse_second_document(mark);
    if (open_.size() > limits::kConfigDepth) {
      fail(mark.line + 1, "values are nested more than " + std::to_string(limits::kConfigDepth) +
                              " deep; look for a bracket that is never closed");
    }
    open_.push_back({&values_.emplace_back(YamlValue{kind, mark.line + 1}), anchor, expanded_bytes_});
    return *open_.back().value;
  }

  void close() {
    const Open done = std::move(open_.back());
    open_.pop_back();
    if (done.anchor != YAML::NullAnchor) anchors_[done.anchor] = {done.value, expanded_bytes_ - done.bytes_before};
    attach(done.value);
  }

  void attach(const YamlValue* value) {
    if (open_.empty()) return;
    Open& parent = open_.back();
    if (parent.value->kind == Kind::kList) {
      add_item(*parent.value, value);
    } else if (parent.key != nullptr) {
      add_entry(parent, {std::exchange(parent.key, nullptr), value});
    } else if (value->kind == Kind::kScalar) {
      parent.key = value;
    } else {
      const std::string cure = value->kind == Kind::kMapping
                                   ? "if it is a template's {{ }}, fill that in or use ${NAME}"
                                   : "write a name, in quotes";
      fail(value->line, "found " + value->describe() + " where a key belongs; " + cure);
    }
  }

  void add_item(YamlValue& list, const YamlValue* item) const {
    if (list.items.size() == limits::kConfigListItems) {
      fail(list.line, current_key() + "the list has more than " + std::to_string(limits::kConfigListItems) +
                          " items; shorten it, and look for a bracket that is never closed");
    }
    list.items.push_back(item);
  }

  void add_entry(Open& mapping, const YamlValue::Entry& entry) const {
    if (const auto [first, is_new] = mapping.entries_by_key.emplace(entry.key->text, entry); !is_new) {
      fail(entry.key->line, printable(entry.key->text) + ": duplicate key, set to " + entry.value->describe() +
                                " here and to " + first->second.value->describe() + " on line " +
                                std::to_string(first->second.key->line) + "; keep one");
    }
    if (entry.key->text != "<<") mapping.value->entries.push_back(entry);
  }

  void merge(Open& mapping) const {
    const auto found = mapping.entries_by_key.find("<<");
    if (found == mapping.entries_by_key.end()) return;
    const auto [key, sources] = found->second;
    for (const YamlValue* source : sources->kind == Kind::kList ? sources->items : std::vector{sources}) {
      if (source->kind != Kind::kMapping) {
        fail(key->line, "<<: " + source->describe() + " cannot be merged; give the alias of a mapping");
      }
      for (const YamlValue::Entry& entry : source->entries) {
        if (mapping.entries_by_key.emplace(entry.key->text, entry).second) mapping.value->entries.push_back(entry);
      }
    }
  }

  std::deque<YamlValue>& values_;
  const YamlText& text_;
  const std::string& origin_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  size_t expanded_bytes_ = 0;
  int documents_ = 0;
  int position_ = 0;
};

struct Mistake {
  int position;
  std::string message;

  bool operator==(const Mistake&) const = default;
};

// Fills `values` from the first `size` bytes.
std::optional<Mistake> parse(const YamlText& text, size_t size, const std::string& origin,
                             std::deque<YamlValue>& values) {
  std::istringstream stream{std::string{text.for_parser().substr(0, size)}};
  TreeBuilder builder{values, text, origin};
  try {
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(builder)) {
    }
    return std::nullopt;
  } catch (const ConfigError& error) {
    return Mistake{builder.position(), error.what()};
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      return Mistake{error.mark.pos, place_in(origin, values.empty() ? 1 : values.back().line) +
                                         "a quote that opens on or just after this line is never closed; close it"};
    }
    return Mistake{error.mark.pos, place_in(origin, error.mark.line + 1) + text.explain(error.msg, error.mark.line)};
  }
}

// yaml-cpp reports nothing of a `[` or `{` that could be a key until it has queued every token up to its end, at over
// 200 bytes for each bracket. So a long text is first parsed in prefixes, each with twice the punctuation of the last.
// A mistake that comes from cutting the text moves with the cut; one that stays where it is belongs to the text.
void refuse_early_mistake(const YamlText& text, const std::string& origin) {
  constexpr std::string_view kPunctuation = "[]{},:?-&*!|>#\"'";
  size_t next_cut = 2048;
  size_t seen = 0;
  std::optional<Mistake> previous;
  for (size_t i = 0; (i = text.for_parser().find_first_of(kPunctuation, i)) != std::string_view::npos; ++i) {
    if (++seen < next_cut) continue;
    next_cut *= 2;
    std::deque<YamlValue> discarded;
    std::optional<Mistake> mistake = parse(text, i, origin, discarded);
    if (mistake && mistake == previous) throw ConfigError(mistake->message);
    previous = std::move(mistake);
  }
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
  const YamlText text{yaml};
  refuse_early_mistake(text, origin);
  if (const auto mistake = parse(text, std::string_view::npos, origin, values_)) throw ConfigError(mistake->message);
  if (values_.empty()) values_.emplace_back();
}

std::string place_in(const std::string& origin, int line) {
  return printable(origin) + ':' + std::to_string(line) + ": ";
}

}  // namespace fanfare
