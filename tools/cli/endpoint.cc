#include "tools/cli/endpoint.h"

#include <map>

#include "config/pattern.h"
#include "tools/cli/console.h"

namespace fanfare::cli {

void EndpointOptions::add_to(CommandLine& line) {
  line.config(file);
  line.choice("format", format, {"lines", "u16", "whole"},
              "a message is a line (default), follows a 2-byte big-endian length, or is a whole file");
  line.duration("timeout", timeout, "fail if the whole run takes longer, such as 500ms or 10s");
  line.flag("counters", counters, "print each counter that is not zero at the end");
}

void check_declared(const ConfigFile& file, const TopicMap& topics, std::string_view pattern) {
  check_pattern(pattern);
  try {
    topics.channels_of(pattern);
  } catch (const ConfigError& error) {
    throw ConfigError(file.place_of("topics") + "topics: " + error.what());
  }
}

void say_counters(const Node& node) {
  std::map<std::string, uint64_t> totals;
  for (const CounterValue& counter : node.counters()) totals[counter.name] += counter.value;
  for (const auto& [name, total] : totals) {
    if (total != 0) say(name + ' ' + std::to_string(total));
  }
}

}  // namespace fanfare::cli
