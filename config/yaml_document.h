// YAML text as a tree that remembers its lines, read within the limits on size, nesting and alias expansion.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace fanfare {

struct YamlValue {
  enum class Kind { kEmpty, kScalar, kList, kMapping };

  struct Entry {
    const YamlValue* key;  // A scalar.
    const YamlValue* value;
  };

  Kind kind = Kind::kEmpty;
  int line = 1;
  std::string text;
  std::vector<const YamlValue*> items;
  std::vector<Entry> entries;  // With `<<` merged in. No key appears twice.

  // For an error message: the text in quotes, or such words as "a list".
  std::string describe() const;
};

class YamlDocument {
 public:
  // Throws ConfigError, starting "origin:line: ".
  YamlDocument(std::string_view yaml, const std::string& origin);
  YamlDocument(const YamlDocument&) = delete;
  YamlDocument& operator=(const YamlDocument&) = delete;

  const YamlValue& root() const { return values_.front(); }

 private:
  std::deque<YamlValue> values_;
};

// "origin:line: ", which editors can jump to.
std::string place_in(const std::string& origin, int line);

}  // namespace fanfare
