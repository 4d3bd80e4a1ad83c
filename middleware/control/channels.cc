#include "middleware/control/channels.h"

namespace fanfare {

std::shared_ptr<ChannelState> Channels::open(const Channel& channel) {
  if (auto state = find(channel.id)) return state;
  const auto close = [this](ChannelState* closing) {
    const std::unique_ptr<ChannelState> owned{closing};
    past_ += closing->tally.read();
    for (size_t rail = 0; rail < past_by_rail_.size(); ++rail) past_by_rail_[rail] += closing->read_rail(rail);
    channels_.erase(closing->channel.id);
  };
  std::shared_ptr<ChannelState> state{
      new ChannelState{.channel = channel, .rail_tallies = std::vector<Tally>(past_by_rail_.size())}, close};
  channels_[channel.id] = state;
  return state;
}

std::vector<std::shared_ptr<ChannelState>> Channels::list() const {
  std::vector<std::shared_ptr<ChannelState>> states;
  states.reserve(channels_.size());
  for (const auto& [id, state] : channels_) states.push_back(state.lock());
  return states;
}

}  // namespace fanfare
