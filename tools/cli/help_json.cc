#include "tools/cli/help_json.h"

#include <fanfare/version.h>

#include <nlohmann/json.hpp>

#include "tools/cli/command_line.h"

namespace fanfare::cli {

using Json = nlohmann::json;

std::string overview_as_json(std::string_view about, std::string_view example, std::span<const Command> commands) {
  Json rows = Json::array();
  for (const Command& command : commands) rows.push_back({{"name", command.name}, {"summary", command.summary}});
  return Json{{"version", FANFARE_VERSION}, {"about", about}, {"example", example}, {"commands", rows}}.dump() + '\n';
}

std::string CommandLine::help_as_json() const {
  Json operands = Json::array();
  for (const Operand& operand : operands_) operands.push_back({{"name", operand.name}, {"repeats", false}});
  if (rest_ != nullptr) operands.push_back({{"name", rest_name_}, {"repeats", true}});

  Json options = Json::array();
  for (const Option& option : options_) {
    options.push_back({{"name", option.name}, {"value", option.value_name}, {"help", option.help}});
  }
  return Json{{"about", about_}, {"example", example_}, {"operands", operands}, {"options", options}}.dump() + '\n';
}

}  // namespace fanfare::cli
