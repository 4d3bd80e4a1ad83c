// `--help=json`, from which the man page and the completion are generated. docs/commands.md gives the format.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fanfare::cli {

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(const std::vector<std::string>& args);
};

std::string overview_as_json(std::string_view about, std::string_view example, std::span<const Command> commands);

}  // namespace fanfare::cli
