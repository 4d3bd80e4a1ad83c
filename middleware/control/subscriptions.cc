#include "middleware/control/subscriptions.h"

#include "config/pattern.h"

namespace fanfare {
namespace {

// A wildcard lets go of a channel that has no stream and that no node has announced for this long.
constexpr Duration kUnmentioned = 60s;

}  // namespace

Subscriptions::Subscriptions(Context& context, Instant now)
    : context_(context),
      local_(context.rendezvous ? std::optional<LogClient>{std::in_place, *context.rendezvous, context.identity,
                                                           static_cast<LogClient::Host&>(*this)}
                                : std::nullopt),
      follows_(context, local_ ? &*local_ : nullptr),
      forget_at_(now + kUnmentioned) {
  if (local_) local_->reach(context.identity.node, now);
}

SubscriberPort& Subscriptions::open(const SubscriberOptions& options) {
  auto port = std::make_unique<SubscriberPort>(context_, options);
  context_.herald.enlist(port->notices);
  return *ports_.emplace(port->id, std::move(port)).first->second;
}

void Subscriptions::add(SubscriberPort& port, const std::string& pattern, Instant now) {
  const std::vector<Channel> channels = context_.topics.channels_of(pattern);
  if (channels_used_ + channels.size() > context_.tables.channels) {
    throw Error("cannot subscribe to " + pattern + ": a node listens to at most " +
                std::to_string(context_.tables.channels) + " channels. Let topics share `channels`");
  }
  std::vector<uint64_t>& ids = port.patterns[pattern];
  bool anything_new = context_.topics.is_open_ended(pattern);
  if (anything_new) port.open_ended[pattern] = now;
  for (const Channel& channel : channels) {
    ids.push_back(channel.id);
    anything_new |= use(port, channel, pattern, now);
    port.uses.at(channel.id).mentioned_at = kEndOfTime;
  }
  if (anything_new) take_offers(port, now);
  context_.profile_changed = true;
}

bool Subscriptions::use(SubscriberPort& port, const Channel& channel, const std::string& pattern, Instant since) {
  SubscriberPort::Use& use = port.uses[channel.id];
  use.patterns.emplace(pattern, since);
  if (use.state) return false;
  use.state = context_.channels.open(channel);
  use.membership = context_.channels.join(channel.group, Channels::Use::kReceive);
  ChannelState& state = *use.state;
  if (state.subscribers + state.observers == 0) ++channels_used_;
  ++(port.options.observe ? state.observers : state.subscribers);
  state.generation = ++generations_;
  context_.rails.post_all(Interest{channel.id, state.generation, state.subscribers == 0});
  context_.herald.enlist(port.notices, channel.name);
  context_.profile_changed = true;
  uncalled_[channel.id] = channel.group;
  return true;
}

void Subscriptions::take_offers(SubscriberPort& port, Instant now) {
  if (!local_) return;
  for (const LogClient::Offer& offer : local_->offers()) {
    if (!port.open_ended.empty()) on_topic(offer.channel_name, now);
    if (port.uses.contains(offer.channel)) follows_.consider(port, offer, now);
  }
}

void Subscriptions::remove(SubscriberPort& port, const std::string& pattern) {
  std::vector<uint64_t> channels = std::move(port.patterns.extract(pattern).mapped());
  if (port.open_ended.erase(pattern) > 0) {
    channels.clear();
    for (const auto& [id, use] : port.uses) channels.push_back(id);
  }
  for (const uint64_t channel : channels) {
    auto& patterns = port.uses.at(channel).patterns;
    if (patterns.erase(pattern) > 0 && patterns.empty()) drop(port, channel);
  }
  port.readers.retire_cancelled();
  follows_.reap(port);
  context_.profile_changed = true;
}

void Subscriptions::drop(SubscriberPort& port, uint64_t channel) {
  follows_.cancel(port, channel);
  const SubscriberPort::Use use = std::move(port.uses.extract(channel).mapped());
  ChannelState& state = *use.state;
  context_.herald.dismiss(port.notices, state.channel.name);
  --(port.options.observe ? state.observers : state.subscribers);
  if (state.subscribers + state.observers > 0) return;
  --channels_used_;
  uncalled_.erase(channel);
  context_.rails.post_all(command::DropInterest{channel});
}

void Subscriptions::close(SubscriberPort& port) {
  port.patterns.clear();
  port.open_ended.clear();
  while (!port.uses.empty()) drop(port, port.uses.begin()->first);
  port.readers.retire_cancelled();
  follows_.reap(port);
  if (local_) local_->unseat(port.id);
  context_.herald.dismiss(port.notices);
  context_.profile_changed = true;
  port.closed = true;
}

bool Subscriptions::is_ready(const SubscriberPort& port) const {
  const auto is_used = [&](const auto& channel) { return port.uses.contains(channel.first); };
  return std::none_of(uncalled_.begin(), uncalled_.end(), is_used) && context_.rails.has_done(called_) &&
         context_.rails.joined(context_.topics.directory_group());
}

bool Subscriptions::awaits_local_answer(const SubscriberPort& port) {
  return std::any_of(port.follows.begin(), port.follows.end(),
                     [](const auto& follow) { return !follow.second->reader; });
}

void Subscriptions::on_topic(const std::string& topic, Instant now) {
  for (const auto& [id, port] : ports_) {
    for (const auto& [pattern, since] : port->open_ended) {
      if (!matches(pattern, topic)) continue;
      try {
        const Channel channel = context_.topics.channel_of(topic);
        const bool known = port->uses.contains(channel.id);
        if (!known && channels_used_ == context_.tables.channels)
          return context_.counters.add(Counter::kStreamsRefused);
        use(*port, channel, pattern, since);
        Instant& mentioned_at = port->uses.at(channel.id).mentioned_at;
        if (!known || mentioned_at != kEndOfTime) mentioned_at = now;
      } catch (const ConfigError&) {
        return;  // A peer's name that is malformed, or that this node's configuration does not allow.
      }
    }
  }
}

void Subscriptions::on_discovery(size_t rail, const Discovery& discovery, Instant now) {
  bool ask_again = false;
  for (const auto& [id, port] : ports_) {
    const auto use = port->uses.find(discovery.heartbeat.channel);
    if (use == port->uses.end()) continue;
    // The rail has yet to hear of the latest subscriber, and will ask anew when it has.
    if (use->second.state->generation != discovery.generation) return;
    ask_again |= !follows_.consider(*port, discovery, now);
  }
  context_.rails.post(rail, command::Decide{discovery.heartbeat.stream, discovery.generation, ask_again});
}

void Subscriptions::on_offer(const LogClient::Offer& offer, Instant now) {
  on_topic(offer.channel_name, now);
  for (const auto& [id, port] : ports_) {
    if (port->uses.contains(offer.channel)) follows_.consider(*port, offer, now);
  }
}

void Subscriptions::on_grant(const Letter& grant, const Descriptor& log) {
  if (exists(grant.subscriber)) follows_.on_grant(*ports_.at(grant.subscriber), grant, log);
}

void Subscriptions::on_refusal(uint64_t subscriber, uint64_t stream) {
  if (exists(subscriber)) follows_.fall_back_to_rails(*ports_.at(subscriber), stream);
}

void Subscriptions::on_presence(uint64_t node, Presence presence) {
  for (const auto& [id, port] : ports_) follows_.on_presence(*port, node, presence);
}

bool Subscriptions::reap() {
  bool more = false;
  for (const auto& [id, port] : ports_) {
    follows_.reap(*port);
    more |= !port->leaving.empty();
  }
  std::erase_if(ports_, [](const auto& port) { return port.second->closed && port.second->leaving.empty(); });
  return more;
}

Instant Subscriptions::run(bool local_activity, Instant now) {
  if (local_) local_->run(local_activity, !ports_.empty(), now);
  if (!uncalled_.empty()) call_roll();
  if (now >= forget_at_) forget_unmentioned(now);
  return reap() || !uncalled_.empty() ? now + 5ms : forget_at_;
}

// Idle streams would otherwise be found only at their next heartbeat.
void Subscriptions::call_roll() {
  if (!context_.rails.joined(context_.topics.directory_group())) return;
  std::vector<uint64_t> channels;
  for (const auto& [channel, group] : uncalled_) {
    if (context_.rails.joined(group)) channels.push_back(channel);
  }
  for (const uint64_t channel : channels) uncalled_.erase(channel);
  for (Bytes rest = std::as_bytes(std::span{channels}); !rest.empty();) {
    const Bytes body = rest.first(std::min(rest.size(), Broadcast::kBytes));
    context_.rails.post_all(Broadcast::of(wire::Type::kRollCall, body));
    called_ = context_.rails.ticket();
    rest = rest.subspan(body.size());
  }
}

void Subscriptions::forget_unmentioned(Instant now) {
  forget_at_ = now + kUnmentioned;
  for (const auto& [id, port] : ports_) {
    std::set<uint64_t> unused;
    for (const auto& [channel, use] : port->uses) {
      if (use.mentioned_at < now - kUnmentioned) unused.insert(channel);
    }
    for (const auto& [stream, follow] : port->follows) unused.erase(follow->channel->channel.id);
    for (const uint64_t channel : unused) drop(*port, channel);
  }
}

std::vector<std::string> Subscriptions::patterns() const {
  std::set<std::string> names;
  for (const auto& [id, port] : ports_) {
    for (const auto& [pattern, channels] : port->patterns) names.insert(pattern);
  }
  return {names.begin(), names.end()};
}

}  // namespace fanfare
