// Which channels each subscriber listens to, and so the rails' interests, the groups and the roll calls.
#pragma once

#include "middleware/control/images.h"

namespace fanfare {

class ChannelUses {
 public:
  // `wanted_channels` gives the channels that must be kept although they have no stream yet.
  ChannelUses(Context& context, SubscriberEntries& entries, Images& images,
              std::function<std::set<uint64_t>()> wanted_channels, Instant now);

  // Whether the node can listen to these channels too. If need be, wildcards drop channels that have no stream.
  bool make_room(std::span<const Channel> channels);

  // Whether, since the last call, a channel found no room or was dropped to make some. A dropped one may have had a
  // stream that the rails had yet to hear.
  bool take_shortage() { return std::exchange(shortage_, false); }
  std::string limit_text() const;

  // Needs room. Returns whether the channel is new to the subscriber.
  bool add(SubscriberEntry& entry, const Channel& channel, const std::string& pattern, Instant since);
  void drop(SubscriberEntry& entry, uint64_t channel);

  // Asks the channel's publishers for a heartbeat, if it is still in use.
  void call_again(uint64_t channel) { unanswered_.insert(channel); }

  // Whether the subscriber's groups are joined, and the known publishers have been asked for their streams.
  bool is_ready(const SubscriberEntry& entry) const;

  // Returns when to call again.
  Instant run(Instant now);

 private:
  void call_roll();

  // The channels that only the directory named and that have no stream, each with its last mention, the oldest first.
  std::vector<std::pair<Instant, uint64_t>> idle_channels() const;
  void drop_everywhere(uint64_t channel);

  Context& context_;
  SubscriberEntries& entries_;
  Images& images_;
  std::function<std::set<uint64_t>()> wanted_channels_;
  std::set<uint64_t> used_;
  bool shortage_ = false;
  bool none_idle_ = false;  // In this pass. The search is too long to repeat for each topic of an announcement.
  uint64_t generations_ = 0;
  std::map<uint64_t, Group> uncalled_;  // Channels whose roll is called once their group is joined.
  std::set<uint64_t> unanswered_;
  Rails::CommandFence called_{};
  Instant forget_at_;
};

}  // namespace fanfare
