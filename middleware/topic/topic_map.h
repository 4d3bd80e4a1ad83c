// Topics to channels to groups. Every node computes the same answers from its configuration, without talking.
#pragma once

#include <fanfare/config.h>

#include <string>
#include <string_view>
#include <vector>

#include "transport/group.h"

namespace fanfare {

// The unit of order and repair.
struct Channel {
  std::string name;  // The topic's, or `pattern#index` on a shared channel.
  uint64_t id = 0;   // A hash of the domain and the name.
  Group group;
  const TopicConfig* settings = nullptr;  // Lives as long as the map.

  bool shared() const { return settings->channels.has_value(); }
};

// Immutable, so any thread may use it.
class TopicMap {
 public:
  explicit TopicMap(const Config& config);
  TopicMap(const TopicMap&) = delete;
  TopicMap& operator=(const TopicMap&) = delete;

  uint32_t domain_hash() const { return domain_hash_; }
  Group directory_group() const;
  Group group(uint32_t bucket) const;

  // The entry that applies to a topic, or null if it is undeclared.
  const TopicConfig* settings_of(std::string_view topic) const;

  // Throws ConfigError for a malformed or undeclared topic.
  Channel channel_of(std::string_view topic) const;

  // The channels that may carry a pattern's topics, as far as the configuration tells: a topic's own, or those of each
  // overlapping entry that is literal or shared. Throws ConfigError for a malformed or undeclared pattern.
  std::vector<Channel> channels_of(std::string_view pattern) const;

  // Whether the pattern may also match topics with channels of their own, which only the directory can name.
  bool is_open_ended(std::string_view pattern) const;

 private:
  Config config_;
  uint32_t domain_hash_ = 0;
};

}  // namespace fanfare
