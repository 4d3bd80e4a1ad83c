#include "middleware/directory/profile.h"

#include <algorithm>

#include "config/pattern.h"
#include "middleware/directory/schema.h"

namespace fanfare::directory {

Layout layout_of(const std::vector<TopicConfig>& topics) {
  Layout shared;
  for (const TopicConfig& topic : topics) {
    if (topic.channels) shared.emplace(topic.pattern, *topic.channels);
  }
  Layout layout = shared;
  for (const TopicConfig& topic : topics) {
    const bool carves_out = std::any_of(shared.begin(), shared.end(), [&](const auto& entry) {
      return outranks(topic.pattern, entry.first) && overlaps(topic.pattern, entry.first);
    });
    if (carves_out) layout.emplace(topic.pattern, 0);
  }
  return layout;
}

ChannelUse use_of(const ChannelReport& channel) {
  ChannelUse use{.type = channel.type, .subscribers = channel.subscribers};
  if (!channel.streams.empty()) use.roles |= kPublishes;
  if (channel.subscribers + channel.observers > 0) use.roles |= kSubscribes;
  return use;
}

}  // namespace fanfare::directory
