// A configuration's text as yaml-cpp is given it, and what to tell the user when yaml-cpp refuses it.
#pragma once

#include <string>
#include <string_view>

namespace fanfare {

class YamlText {
 public:
  explicit YamlText(std::string_view yaml);

  // It has the lines of the original, but the braces of each `${...}` are replaced. YAML would end a value at them in
  // `{interface: ${IFACE}}`, which is how people write it.
  std::string_view for_parser() const { return text_; }

  // Any part of that, such as a scalar, with its braces back.
  std::string restore(std::string_view part) const;

  // The cause and the cure of yaml-cpp's `message`. Lines count from 0.
  std::string explain(const std::string& message, int line_index) const;

 private:
  void replace_braces();
  std::string line_at(int index) const;

  std::string text_;
  // Bytes that the original does not have, or else the braces themselves.
  char opening_ = '{';
  char closing_ = '}';
};

}  // namespace fanfare
