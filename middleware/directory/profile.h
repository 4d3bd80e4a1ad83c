// What a node publishes and subscribes to, and under which settings: all that two nodes can disagree on.
#pragma once

#include <fanfare/config.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "middleware/counters/report.h"

namespace fanfare::directory {

template <typename Value>
using ByName = std::map<std::string, Value, std::less<>>;

// Each entry's pattern and its `channels`, or 0: only those that decide whether a topic shares a channel.
using Layout = ByName<uint32_t>;

struct ChannelUse {
  uint8_t roles = 0;
  std::string type;
  uint32_t subscribers = 0;

  friend bool operator==(const ChannelUse&, const ChannelUse&) = default;
};

struct Profile {
  uint32_t groups = 0;  // 0 until known.
  Layout layout;
  size_t layout_size = 0;  // How many entries the whole has. A peer's may still be arriving.
  ByName<ChannelUse> channels;
  ByName<Duration> patterns;  // With the node's uptime when it last announced each.
};

Layout layout_of(const std::vector<TopicConfig>& topics);
ChannelUse use_of(const ChannelReport& channel);

inline bool is_shared(std::string_view channel) { return channel.find('#') != std::string_view::npos; }

// A shared channel's pattern, or the topic of any other.
inline std::string_view scope_of(std::string_view channel) { return channel.substr(0, channel.find('#')); }

}  // namespace fanfare::directory
