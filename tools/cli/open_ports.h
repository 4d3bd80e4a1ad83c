#pragma once

#include <fanfare/config.h>

#include <string>

#include "middleware/topic/topic_map.h"

namespace fanfare::cli {

// What a firewall must let in for this configuration, as YAML comments. It asks nothing of the host.
std::string describe_open_ports(const Config& config, const TopicMap& topics);

}  // namespace fanfare::cli
