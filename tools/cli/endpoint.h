// What `pub` and `sub` have in common.
#pragma once

#include <fanfare/node.h>

#include <chrono>
#include <string>
#include <string_view>

#include "config/config_file.h"
#include "middleware/topic/topic_map.h"
#include "tools/cli/command_line.h"
#include "tools/cli/framing.h"

namespace fanfare::cli {

struct EndpointOptions {
  void add_to(CommandLine& line);

  ConfigFile file;
  Format format = Format::kLines;
  std::chrono::nanoseconds timeout = kNever;
  bool counters = false;
};

// Throws ConfigError for a malformed pattern, or an undeclared one, with the place where the file declares the others.
void check_declared(const ConfigFile& file, const TopicMap& topics, std::string_view pattern);

// `name value` for each counter that is not zero, summed over channels and rails.
void say_counters(const Node& node);

}  // namespace fanfare::cli
