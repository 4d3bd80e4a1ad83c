#include "tools/cli/escape.h"

#include <fanfare/segment.h>
#include <unistd.h>

#include <iostream>

#include "config/text.h"
#include "tools/cli/command_line.h"

namespace fanfare::cli {
namespace {

// Prints nothing unless every operand converts, so that a script never takes half an answer.
int print_converted(CommandLine line, const std::string& operand, std::string (*convert)(std::string_view),
                    const std::vector<std::string>& args) {
  std::string first;
  std::vector<std::string> words;
  line.operand(operand, first);
  line.operands(operand, words);
  if (!line.parse(args)) return kDone;

  words.insert(words.begin(), first);
  const bool to_terminal = isatty(STDOUT_FILENO) != 0;
  std::string lines;
  for (const std::string& word : words) lines.append(to_terminal ? printable(convert(word)) : convert(word)) += '\n';
  std::cout << lines;
  return kDone;
}

}  // namespace

int run_escape(const std::vector<std::string>& args) {
  return print_converted(
      {"escape",
       "Prints each SYMBOL as one segment of a topic, a line each. A dot, a space and whatever else\n"
       "a segment cannot hold become % and two hexadecimal digits, so BRK.B is BRK%2EB.",
       "fanfare sub \"md.$(fanfare escape 'ES H4')\""},
      "SYMBOL", escape_segment, args);
}

int run_unescape(const std::vector<std::string>& args) {
  return print_converted(
      {"unescape", "Prints the symbol that each escaped SEGMENT stands for, a line each.", "fanfare unescape BRK%2EB"},
      "SEGMENT", unescape_segment, args);
}

}  // namespace fanfare::cli
