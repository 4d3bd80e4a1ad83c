#include "middleware/control/channel_uses.h"

namespace fanfare {
namespace {

// A wildcard drops a channel that has no stream and that no node has announced for this long.
constexpr Duration kUnmentioned = 60s;

// Finding the idle channels visits every channel, so a full table frees this share at once.
constexpr size_t kShareFreedAtOnce = 16;

}  // namespace

ChannelUses::ChannelUses(Context& context, SubscriberEntries& entries, Images& images,
                         std::function<std::set<uint64_t>()> wanted_channels, Instant now)
    : context_(context),
      entries_(entries),
      images_(images),
      wanted_channels_(std::move(wanted_channels)),
      forget_at_(now + kUnmentioned) {}

bool ChannelUses::make_room(std::span<const Channel> channels) {
  const size_t limit = context_.tables.channels;
  const auto is_new = [&](const Channel& channel) { return !used_.contains(channel.id); };
  const auto needed = static_cast<size_t>(std::count_if(channels.begin(), channels.end(), is_new));
  if (used_.size() + needed <= limit) return true;
  shortage_ = true;
  if (none_idle_) return false;

  std::set<uint64_t> kept = wanted_channels_();
  for (const Channel& channel : channels) kept.insert(channel.id);
  for (const auto& [mentioned_at, channel] : idle_channels()) {
    if (used_.size() + needed + limit / kShareFreedAtOnce <= limit) break;
    if (!kept.contains(channel)) drop_everywhere(channel);
  }
  none_idle_ = used_.size() + needed > limit;
  return !none_idle_;
}

std::string ChannelUses::limit_text() const {
  return "a node listens to at most " + std::to_string(context_.tables.channels) +
         " channels. Let topics share `channels`";
}

std::vector<std::pair<Instant, uint64_t>> ChannelUses::idle_channels() const {
  std::map<uint64_t, Instant> mentioned;
  for (const auto& [id, entry] : entries_) {
    for (const auto& [channel, use] : entry->uses) mentioned[channel] = std::max(mentioned[channel], use.mentioned_at);
    for (const auto& [stream, image] : entry->images) mentioned[image->channel->channel.id] = kEndOfTime;
  }
  std::vector<std::pair<Instant, uint64_t>> idle;
  for (const auto& [channel, at] : mentioned) {
    if (at != kEndOfTime) idle.emplace_back(at, channel);
  }
  std::sort(idle.begin(), idle.end());
  return idle;
}

void ChannelUses::drop_everywhere(uint64_t channel) {
  for (const auto& [id, entry] : entries_) {
    if (entry->uses.contains(channel)) drop(*entry, channel);
  }
}

bool ChannelUses::add(SubscriberEntry& entry, const Channel& channel, const std::string& pattern, Instant since) {
  if (const auto known = entry.uses.find(channel.id); known != entry.uses.end()) {
    known->second.patterns.emplace(pattern, since);
    return false;
  }
  auto row = prepare_row(entry.uses, channel.id, SubscriberEntry::Use{.patterns = {{pattern, since}}});
  auto used = prepare_row(used_, channel.id);
  auto uncalled = prepare_row(uncalled_, channel.id, channel.group);
  SubscriberEntry::Use& use = row.mapped();
  use.state = context_.channels.open(channel);
  use.membership = context_.rails.join(channel.group, Membership::kReceive);
  context_.resubscribed.insert(channel.name);
  context_.rails.prepare();
  context_.router.add(entry.events, channel.name);

  ChannelState& state = *use.state;
  entry.uses.insert(std::move(row));
  used_.insert(std::move(used));
  uncalled_.insert(std::move(uncalled));
  ++(entry.options.observe ? state.observers : state.subscribers);
  state.generation = ++generations_;
  context_.rails.post_all(Interest{channel.id, state.generation, state.subscribers == 0});
  context_.profile_changed = true;
  return true;
}

void ChannelUses::drop(SubscriberEntry& entry, uint64_t channel) {
  images_.cancel(entry, channel);
  context_.rails.prepare();
  const SubscriberEntry::Use use = std::move(entry.uses.extract(channel).mapped());
  ChannelState& state = *use.state;
  context_.router.remove(entry.events, state.channel.name);
  --(entry.options.observe ? state.observers : state.subscribers);
  context_.attempt([&] { context_.resubscribed.insert(state.channel.name); });
  context_.profile_changed = true;
  if (state.subscribers + state.observers > 0) return;
  used_.erase(channel);
  uncalled_.erase(channel);
  context_.rails.post_all(command::DropInterest{channel});
}

bool ChannelUses::is_ready(const SubscriberEntry& entry) const {
  const auto is_used = [&](const auto& channel) { return entry.uses.contains(channel.first); };
  return std::none_of(uncalled_.begin(), uncalled_.end(), is_used) && context_.rails.has_done(called_) &&
         context_.rails.joined(context_.topics.directory_group());
}

Instant ChannelUses::run(Instant now) {
  none_idle_ = false;
  if (!uncalled_.empty() || !unanswered_.empty()) call_roll();
  if (now >= forget_at_) {
    forget_at_ = now + kUnmentioned;
    for (const auto& [mentioned_at, channel] : idle_channels()) {
      if (mentioned_at < now - kUnmentioned) drop_everywhere(channel);
    }
  }
  return uncalled_.empty() ? forget_at_ : now + 5ms;
}

// Idle streams would otherwise be found only at their next heartbeat.
void ChannelUses::call_roll() {
  if (!context_.rails.joined(context_.topics.directory_group())) return;
  for (const auto& [channel, group] : uncalled_) {
    if (context_.rails.joined(group)) unanswered_.insert(channel);
  }
  std::erase_if(unanswered_, [&](uint64_t channel) {
    return !used_.contains(channel) || (uncalled_.contains(channel) && !context_.rails.joined(uncalled_.at(channel)));
  });
  const std::vector<uint64_t> channels{unanswered_.begin(), unanswered_.end()};
  unanswered_.clear();
  for (const uint64_t channel : channels) uncalled_.erase(channel);
  for (Bytes rest = std::as_bytes(std::span{channels}); !rest.empty();) {
    const Bytes body = rest.first(std::min(rest.size(), Broadcast::kBytes));
    context_.rails.post_all(Broadcast::of(wire::Type::kRollCall, body));
    called_ = context_.rails.fence();
    rest = rest.subspan(body.size());
  }
}

}  // namespace fanfare
