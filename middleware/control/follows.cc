#include "middleware/control/follows.h"

#include "middleware/delivery/window_feed.h"

namespace fanfare {

Follows::Follows(Context& context, LogClient* local)
    : context_(context), local_(local), unverified_memory_(context.config.memory_limit / 8) {}

bool Follows::is_open_to(const SubscriberPort& port, uint64_t stream) {
  return !port.follows.contains(stream) && !port.past.get(stream).ended;
}

JoinRequest Follows::request_of(const SubscriberPort& port, uint64_t stream, uint64_t channel, Mark first_heard) {
  const Mark resume = port.past.get(stream).resume;
  return {.from = port.options.from,
          .subscribed_at = port.uses.at(channel).since(),
          .known = resume.sequence != 0 ? resume : first_heard,
          .resume = resume.sequence != 0};
}

bool Follows::consider(SubscriberPort& port, const Discovery& discovery, Instant now) {
  const wire::Heartbeat& beat = discovery.heartbeat;
  if (!is_open_to(port, beat.stream)) {
    if (discovery.verified && port.follows.contains(beat.stream)) {
      port.follows.at(beat.stream)->unverified_place.reset();
      port.follows.at(beat.stream)->unverified_memory.reset();
    }
    return true;
  }
  const bool shareable = local_ != nullptr && (beat.flags & wire::Heartbeat::kSharedMemory) != 0;
  if (shareable && !port.past.get(beat.stream).rails_only && local_->reach(discovery.node, now)) {
    return ask_locally(port, {discovery.node, beat.stream, beat.channel}, discovery.first_heard, now);
  }
  return follow_by_rails(port, discovery);
}

void Follows::consider(SubscriberPort& port, const LogClient::Offer& offer, Instant now) {
  if (is_open_to(port, offer.stream) && !port.past.get(offer.stream).rails_only) ask_locally(port, offer, {}, now);
}

std::unique_ptr<Follow> Follows::begin(SubscriberPort& port, uint64_t stream, uint64_t channel, uint64_t node) {
  auto follow = std::make_unique<Follow>();
  follow->stream = stream;
  follow->node = node;
  follow->channel = port.uses.at(channel).state;
  follow->place = places_.reserve(1);
  if (follow->place) return follow;
  refuse(port, stream, channel,
         "a node follows at most " + std::to_string(places_.limit()) + " streams. Let topics share `channels`");
  return nullptr;
}

bool Follows::ask_locally(SubscriberPort& port, const LogClient::Offer& offer, Mark first_heard, Instant now) {
  std::unique_ptr<Follow> follow = begin(port, offer.stream, offer.channel, offer.node);
  if (!follow) return false;
  follow->board_slot = port.board->take_slot();
  local_->attach(offer.node,
                 {.subscriber = port.id,
                  .board = port.board.get(),
                  .event = port.sleeper.descriptor(),
                  .observer = port.options.observe,
                  .stream = offer.stream,
                  .slot = *follow->board_slot,
                  .join = request_of(port, offer.stream, offer.channel, first_heard)},
                 now);
  port.follows[offer.stream] = std::move(follow);
  return true;
}

void Follows::on_grant(SubscriberPort& port, const Letter& grant, const Descriptor& log) {
  const auto found = port.follows.find(grant.stream);
  if (found == port.follows.end() || found->second->reader) return;
  Follow& follow = *found->second;
  if (follow.board_slot != grant.slot) return;  // It answers a request from before the subscriber left and came back.
  const bool in_place = grant.has(Letter::kInPlace);
  const bool sound = std::has_single_bit(grant.capacity) && grant.capacity >= limits::kMinBufferBytes &&
                     grant.capacity <= limits::kMaxBufferBytes && grant.mark.position % 8 == 0;
  follow.memory = context_.memory.reserve(in_place ? 0 : wire::max_record(grant.capacity));
  if (!sound || !follow.memory) return fall_back_to_rails(port, grant.stream);
  try {
    context_.environment.before_mapping();
    const Placement placement{.pretouch = context_.environment.pretouch};
    auto feed = std::make_unique<LogFeed>(RingMemory::map_read_only(log, grant.capacity, placement), in_place,
                                          placement, port.board->progress(*follow.board_slot), follow.presence);
    context_.counters.add(Counter::kLocalStreams);
    hand_over(port, follow, std::move(feed), grant.mark, grant.has(Letter::kFirm));
  } catch (const Error& error) {
    context_.herald.log(LogLevel::kWarning, follow.channel->channel.name + ": using the rails: " + error.what());
    fall_back_to_rails(port, grant.stream);
  }
}

void Follows::fall_back_to_rails(SubscriberPort& port, uint64_t stream) {
  const auto found = port.follows.find(stream);
  if (found == port.follows.end() || found->second->reader) return;
  port.past[stream].rails_only = true;
  end(port, stream);
  context_.rails.post_all(command::Reconsider{stream});
}

void Follows::on_presence(SubscriberPort& port, uint64_t node, Presence presence) {
  std::vector<uint64_t> unanswered;
  for (const auto& [stream, follow] : port.follows) {
    if (follow->node != node || !follow->board_slot || follow->presence.get() == Presence::kGone) continue;
    follow->presence.set(presence);
    if (!follow->reader && presence == Presence::kGone) unanswered.push_back(stream);
  }
  for (const uint64_t stream : unanswered) fall_back_to_rails(port, stream);
  port.sleeper.bell().ring();
}

bool Follows::follow_by_rails(SubscriberPort& port, const Discovery& discovery) {
  const wire::Heartbeat& beat = discovery.heartbeat;
  Rails& rails = context_.rails;
  const uint64_t capacity = uint64_t{1} << beat.capacity_log2;
  const uint64_t bytes = capacity * rails.size();
  std::unique_ptr<Follow> follow = begin(port, beat.stream, beat.channel, discovery.node);
  if (!follow) return false;
  if (!discovery.verified) {
    follow->unverified_place = unverified_places_.reserve(1);
    follow->unverified_memory = unverified_memory_.reserve(bytes);
    if (!follow->unverified_place || !follow->unverified_memory) {
      context_.counters.add(Counter::kStreamsRefused);
      return false;
    }
  }
  follow->memory = context_.memory.reserve(bytes);
  if (!follow->memory) {
    refuse(port, beat.stream, beat.channel, memory_refusal(context_.memory, bytes));
    return false;
  }

  const JoinRequest request = request_of(port, beat.stream, beat.channel, discovery.first_heard);
  follow->inflow = std::make_unique<Inflow>();
  Inflow& inflow = *follow->inflow;
  inflow.stream = beat.stream;
  inflow.channel = beat.channel;
  inflow.subscriber = port.id;
  inflow.observer = port.options.observe;
  inflow.firm_start = start_is_firm(request, discovery.born);
  inflow.start = choose_start(request, discovery.born, beat.origin, beat.oldest, {beat.head, beat.newest});
  inflow.bell = &port.sleeper.bell();
  try {
    context_.environment.before_mapping();
    for (size_t rail = 0; rail < rails.size(); ++rail) {
      inflow.lanes.push_back(
          std::make_unique<Lane>(RingMemory::create(capacity, rails.placement(rail), false), inflow.start.position));
    }
  } catch (const Error& error) {
    refuse(port, beat.stream, beat.channel, error.what());
    return false;
  }
  inflow.lanes.front()->lost.set(port.past.get(beat.stream).lost);
  hand_over(port, *follow, std::make_unique<WindowFeed>(inflow), inflow.start, inflow.firm_start);
  for (size_t rail = 0; rail < rails.size(); ++rail) {
    Tap& tap = *follow->taps.emplace_back(std::make_unique<Tap>(inflow, rail));
    follow->channel->rail_tallies[rail].add(tap.counters);
    rails.post(rail, command::Attach{&tap});
  }
  port.follows[beat.stream] = std::move(follow);
  return true;
}

void Follows::hand_over(SubscriberPort& port, Follow& follow, std::unique_ptr<Feed> feed, Mark start, bool firm) {
  const Channel& channel = follow.channel->channel;
  follow.reader = std::make_unique<Reader>(std::move(feed), start, firm);
  follow.reader->stream = follow.stream;
  follow.reader->channel = channel.name;
  if (channel.shared()) follow.reader->shared_pattern = channel.settings->pattern;
  follow.channel->tally.add(follow.reader->counters);
  port.readers.hand_over(*follow.reader);
  port.sleeper.bell().ring();
}

void Follows::refuse(SubscriberPort& port, uint64_t stream, uint64_t channel, const std::string& reason) {
  if (std::exchange(port.past[stream].refusal_told, true)) return;
  context_.counters.add(Counter::kStreamsRefused);
  context_.herald.tell(port.notices, {.kind = EventKind::kStreamRefused,
                                      .channel = port.uses.at(channel).state->channel.name,
                                      .stream = stream,
                                      .text = reason});
}

void Follows::cancel(SubscriberPort& port, uint64_t channel) {
  std::vector<uint64_t> unanswered;
  for (const auto& [stream, follow] : port.follows) {
    if (follow->channel->channel.id != channel) continue;
    if (follow->reader) {
      follow->reader->cancelled.set(true);
    } else {
      unanswered.push_back(stream);
    }
  }
  for (const uint64_t stream : unanswered) end(port, stream);
}

void Follows::reap(SubscriberPort& port) {
  if (const uint64_t count = port.readers.retirements(); std::exchange(port.retirements_seen, count) != count) {
    std::vector<uint64_t> retired;
    for (const auto& [stream, follow] : port.follows) {
      if (follow->reader && follow->reader->retired.get()) retired.push_back(stream);
    }
    for (const uint64_t stream : retired) end(port, stream);
  }
  std::erase_if(port.leaving, [](const std::unique_ptr<Follow>& follow) {
    const auto& taps = follow->taps;
    return std::all_of(taps.begin(), taps.end(), [](const auto& tap) { return tap->released.get(); });
  });
}

void Follows::end(SubscriberPort& port, uint64_t stream) {
  std::unique_ptr<Follow> follow = std::move(port.follows.extract(stream).mapped());
  const Reader* reader = follow->reader.get();
  const bool vanished = reader != nullptr && !reader->ended && !reader->cancelled.get();
  if (reader != nullptr) {
    const bool real = !follow->unverified_place || reader->counters.get(Counter::kMessagesDelivered) > 0;
    PastStreams::Past& past = real ? port.past[stream] : port.past.doubtful(stream);
    past.ended = reader->ended;
    past.resume = vanished ? reader->next : Mark{};
    past.lost = vanished && follow->inflow &&
                std::any_of(follow->inflow->lanes.begin(), follow->inflow->lanes.end(),
                            [](const auto& lane) { return lane->lost.get(); });
    past.rails_only |= vanished && follow->board_slot;
  }
  if (follow->board_slot) {
    local_->detach(follow->node, port.id, stream);
    port.board->free_slot(*follow->board_slot);
  }
  // A publisher that vanished may be paused, and must go on counting this subscriber when it wakes.
  for (size_t rail = 0; rail < follow->taps.size(); ++rail) {
    context_.rails.post(rail, command::Detach{follow->taps[rail].get(), !vanished});
  }
  if (vanished) context_.rails.post_all(command::Reconsider{stream});
  if (!follow->taps.empty()) port.leaving.push_back(std::move(follow));
}

}  // namespace fanfare
