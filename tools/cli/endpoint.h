// What `pub` and `sub` have in common.
#pragma once

#include <fanfare/node.h>

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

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

struct Ending {
  std::string summary;  // Empty for a quiet end.
  std::string failure;
  bool timed_out = false;
  bool loss = false;
  std::vector<CounterValue> counters;
};

// Throws ConfigError for a malformed pattern, or an undeclared one, with the place where the file declares the others.
void check_declared(const ConfigFile& file, const TopicMap& topics, std::string_view pattern);

// Reports how a run ended, and returns its exit status. Call it once the node is gone, so that no log line follows.
int conclude(const EndpointOptions& options, const Ending& ending);

}  // namespace fanfare::cli
