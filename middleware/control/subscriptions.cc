#include "middleware/control/subscriptions.h"

#include "config/pattern.h"

namespace fanfare {
namespace {

constexpr Duration kOfferRetry = 1s;

StreamNews news_of(const LogClient::Offer& offer) {
  return {.node = offer.node,
          .stream = offer.stream,
          .channel = offer.channel,
          .channel_name = offer.channel_name,
          .born = offer.born,
          .first = offer.origin.sequence};
}

}  // namespace

Subscriptions::Subscriptions(Context& context, Instant now)
    : context_(context),
      local_(context.rendezvous ? std::optional<LogClient>{std::in_place, *context.rendezvous, context.identity,
                                                           context.process, static_cast<LogClient::Host&>(*this)}
                                : std::nullopt),
      follows_(context, local_ ? &*local_ : nullptr, dormant_),
      uses_(
          context, ports_, follows_, [this] { return missed_.open_channels(); }, now) {
  if (local_) local_->reach(context.identity.node, now);
}

SubscriberPort& Subscriptions::open(const SubscriberOptions& options) {
  auto port = std::make_unique<SubscriberPort>(context_, options);
  context_.herald.enlist(port->notices);
  return *ports_.emplace(port->id, std::move(port)).first->second;
}

void Subscriptions::add(SubscriberPort& port, const std::string& pattern, Instant now) {
  const std::vector<Channel> channels = context_.topics.channels_of(pattern);
  if (!uses_.make_room(channels)) throw Error("cannot subscribe to " + pattern + ": " + uses_.limit_text());
  std::vector<uint64_t>& ids = port.patterns[pattern];
  bool anything_new = context_.topics.is_open_ended(pattern);
  if (anything_new) port.open_ended[pattern] = now;
  for (const Channel& channel : channels) {
    ids.push_back(channel.id);
    anything_new |= uses_.add(port, channel, pattern, now);
    port.uses.at(channel.id).mentioned_at = kEndOfTime;
  }
  if (anything_new) take_offers(port, now);
  context_.profile_changed = true;
}

void Subscriptions::take_offers(SubscriberPort& port, Instant now) {
  if (!local_) return;
  for (const LogClient::Offer& offer : local_->offers()) {
    if (!port.open_ended.empty()) {
      on_topic(offer.channel_name, now);
      on_stream(news_of(offer));
    }
    if (port.uses.contains(offer.channel)) follows_.consider(port, offer, now);
  }
}

void Subscriptions::remove(SubscriberPort& port, const std::string& pattern) {
  std::vector<uint64_t> channels = std::move(port.patterns.extract(pattern).mapped());
  if (port.open_ended.erase(pattern) > 0) {
    context_.resubscribed.emplace();
    channels.clear();
    for (const auto& [id, use] : port.uses) channels.push_back(id);
  }
  for (const uint64_t channel : channels) {
    auto& patterns = port.uses.at(channel).patterns;
    if (patterns.erase(pattern) > 0 && patterns.empty()) uses_.drop(port, channel);
  }
  port.readers.retire_cancelled();
  follows_.reap(port);
  context_.profile_changed = true;
}

void Subscriptions::close(SubscriberPort& port) {
  port.patterns.clear();
  if (!std::exchange(port.open_ended, {}).empty()) context_.resubscribed.emplace();
  while (!port.uses.empty()) uses_.drop(port, port.uses.begin()->first);
  port.readers.retire_cancelled();
  follows_.reap(port);
  if (local_) local_->unseat(port.id);
  context_.herald.dismiss(port.notices);
  context_.profile_changed = true;
  port.closed = true;
}

bool Subscriptions::awaits_local_answer(const SubscriberPort& port) {
  return std::any_of(port.follows.begin(), port.follows.end(),
                     [](const auto& follow) { return !follow.second->reader; });
}

void Subscriptions::on_topic(const std::string& topic, Instant now) {
  std::optional<Channel> channel;
  for (const auto& [id, port] : ports_) {
    for (const auto& [pattern, since] : port->open_ended) {
      if (!matches(pattern, topic)) continue;
      if (!channel) channel = context_.topics.find_own_channel(topic);
      if (!channel || !uses_.make_room({&*channel, 1})) return;
      const bool is_new = uses_.add(*port, *channel, pattern, since);
      Instant& mentioned_at = port->uses.at(channel->id).mentioned_at;
      if (is_new || mentioned_at != kEndOfTime) mentioned_at = now;
    }
  }
}

void Subscriptions::on_stream(const StreamNews& news) {
  missed_.on_news(news);
  if (news.state != StreamNews::State::kOpen) return;
  // `on_topic` has just given each wildcard that matches the channel, unless there was no room for it.
  for (const auto& [id, port] : ports_) {
    if (port->open_ended.empty() || port->uses.contains(news.channel) || port->past.get(news.stream).ended) continue;
    const auto wants = [&](const auto& wildcard) { return matches(wildcard.first, news.channel_name); };
    if (std::none_of(port->open_ended.begin(), port->open_ended.end(), wants)) continue;
    const std::optional<Channel> channel = context_.topics.find_own_channel(news.channel_name);
    if (channel && channel->id == news.channel) {
      follows_.refuse(*port, news.stream, channel->name, uses_.limit_text());
      channels_refused_ = true;
    }
  }
}

void Subscriptions::on_discovery(size_t rail, Discovery discovery, Instant now) {
  const wire::Heartbeat& beat = discovery.heartbeat;
  discovery.verified |= missed_.contains(beat.stream);  // It was announced, so it is no stray packet.
  bool refused = false;
  bool asked_locally = false;
  for (const auto& [id, port] : ports_) {
    const auto use = port->uses.find(beat.channel);
    if (use == port->uses.end()) continue;
    // The rail has yet to hear of the latest subscriber, and will ask anew when it has.
    if (use->second.state->generation != discovery.generation) return;
    refused |= !follows_.consider(*port, discovery, now);
    const auto follow = port->follows.find(beat.stream);
    if (follow != port->follows.end() && !follow->second->reader)
      asked_locally = follow->second->delays_decision = true;
  }
  if ((asked_locally || (refused && discovery.verified)) && !missed_.contains(beat.stream)) {
    missed_.on_news({.node = discovery.node,
                     .stream = beat.stream,
                     .channel = beat.channel,
                     .born = discovery.born,
                     .first = beat.origin.sequence});
  }
  // The log may be gone by the time that the request arrives, and then the rail's packets are all that there is.
  if (!asked_locally) context_.rails.post(rail, command::Decide{beat.stream, discovery.generation, refused});
}

void Subscriptions::on_unfollowed(const Unfollowed& note) {
  missed_.on_news(
      {.stream = note.stream, .channel = note.channel, .born = note.born, .state = StreamNews::State::kSilent});
}

void Subscriptions::on_offer(const LogClient::Offer& offer, Instant now) {
  on_topic(offer.channel_name, now);
  on_stream(news_of(offer));
  for (const auto& [id, port] : ports_) {
    if (port->uses.contains(offer.channel)) follows_.consider(*port, offer, now);
  }
}

void Subscriptions::on_withdrawal(const LogClient::Offer& offer, Sequence end) {
  StreamNews news = news_of(offer);
  news.state = StreamNews::State::kClosed;
  news.end = end;
  missed_.on_news(news);
}

void Subscriptions::on_grant(const Letter& grant, const Descriptor& log) {
  if (exists(grant.subscriber)) follows_.on_grant(*ports_.at(grant.subscriber), grant, log);
}

void Subscriptions::on_refusal(uint64_t subscriber, uint64_t stream) {
  if (exists(subscriber)) follows_.fall_back_to_rails(*ports_.at(subscriber), stream);
}

void Subscriptions::on_presence(uint64_t node, Presence presence) {
  for (const auto& [id, port] : ports_) follows_.on_presence(*port, node, presence);
  if (presence == Presence::kGone) missed_.on_node_gone(node);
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
  if (now >= retry_offers_at_) {
    retry_offers_at_ = now + kOfferRetry;
    const bool unserved = follows_.take_unserved_offers() || std::exchange(channels_refused_, false);
    if (unserved && local_) retry_offers(now);
  }
  dormant_.run(now);
  const Instant due = std::min(uses_.run(now), missed_.run(now));
  return reap() ? std::min(due, now + 5ms) : due;
}

void Subscriptions::retry_offers(Instant now) {
  for (const LogClient::Offer& offer : local_->offers()) {
    on_topic(offer.channel_name, now);
    channels_refused_ |= uses_.is_full();
    for (const auto& [id, port] : ports_) {
      if (port->uses.contains(offer.channel)) follows_.reconsider(*port, offer, now);
    }
  }
}

Subscribers Subscriptions::subscribers_of(const Channel& channel) const {
  Subscribers subscribers;
  for (const auto& [id, port] : ports_) {
    if (!port->options.observe && port->wants_since(channel) != kEndOfTime) subscribers.ids.insert(id);
  }
  return subscribers;
}

std::vector<WildcardReport> Subscriptions::wildcards() const {
  std::vector<WildcardReport> all;
  for (const auto& [id, port] : ports_) {
    if (port->options.observe) continue;
    for (const auto& [pattern, since] : port->open_ended) {
      for (const std::string& entry : context_.topics.open_ended_entries(pattern)) all.push_back({id, pattern, entry});
    }
  }
  return all;
}

std::vector<std::string> Subscriptions::patterns() const {
  std::set<std::string> names;
  for (const auto& [id, port] : ports_) {
    for (const auto& [pattern, channels] : port->patterns) names.insert(pattern);
  }
  return {names.begin(), names.end()};
}

}  // namespace fanfare
