#include "middleware/control/follows.h"

#include "middleware/control/stream_memory.h"
#include "middleware/delivery/window_feed.h"

namespace fanfare {

static_assert(sizeof(Follow) + sizeof(Inflow) + sizeof(Reader) + sizeof(FilteredHistory) + 4096 <
              stream_memory::kForStream);
static_assert(sizeof(Lane) + sizeof(Tap) + Gaps::kCapacity * sizeof(Gap) + 4096 < stream_memory::kForRail);

Follows::Follows(Context& context, LogClient* local, DormantStreams& dormant)
    : context_(context), local_(local), dormant_(dormant), unverified_memory_(context.config.memory_limit / 8) {}

bool Follows::is_open_to(const SubscriberPort& port, uint64_t stream) {
  return !port.follows.contains(stream) && !port.past.get(stream).ended;
}

// A stream that comes back must not be told as started before the notice that it vanished has been read.
bool Follows::must_wait_for_notices(SubscriberPort& port, uint64_t stream) const {
  return port.past.get(stream).missed && !context_.herald.has_read_all(port.notices);
}

JoinRequest Follows::request_of(const SubscriberPort& port, uint64_t stream, uint64_t channel, Mark first_heard) {
  const PastStreams::Past past = port.past.get(stream);
  return {.from = port.options.from,
          .subscribed_at = past.missed ? Instant{} : port.uses.at(channel).since(),
          .known = past.resume.sequence != 0 ? past.resume : first_heard,
          .resume = past.resume.sequence != 0};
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
  if (discovery.gone_at < port.uses.at(beat.channel).since()) return true;
  if (must_wait_for_notices(port, beat.stream)) return false;
  const PastStreams::Past past = port.past.get(beat.stream);
  const bool shareable =
      local_ != nullptr && (beat.flags & wire::Heartbeat::kSharedMemory) != 0 && discovery.gone_at == kEndOfTime;
  if (shareable && !past.rails_first && !past.rails_only && local_->reach(discovery.node, now)) {
    return ask_locally(port, {discovery.node, beat.stream, beat.channel}, discovery.first_heard, now);
  }
  return follow_by_rails(port, discovery);
}

void Follows::consider(SubscriberPort& port, const LogClient::Offer& offer, Instant now) {
  if (!is_open_to(port, offer.stream) || port.past.get(offer.stream).rails_only) return;
  unserved_offers_ |= must_wait_for_notices(port, offer.stream) || !ask_locally(port, offer, {}, now);
}

// Nodes that share only a directory have no rail to turn to. Each request is an event for the publisher, so none is
// made for a log that would not fit.
void Follows::reconsider(SubscriberPort& port, const LogClient::Offer& offer, Instant now) {
  if (!is_open_to(port, offer.stream)) return;
  const uint64_t bytes = (context_.charged_logs.contains(offer.stream) ? 0 : offer.capacity) +
                         stream_memory::of_local_reader(offer.capacity, true);
  if (context_.rails.any_backed_up() || !context_.memory.reserve(bytes)) {
    unserved_offers_ = true;
  } else {
    consider(port, offer, now);
  }
}

std::unique_ptr<Follow> Follows::begin(SubscriberPort& port, uint64_t stream, uint64_t channel, uint64_t node,
                                       bool verified) {
  auto follow = std::make_unique<Follow>();
  follow->stream = stream;
  follow->node = node;
  follow->channel = port.uses.at(channel).state;
  follow->place = places_.reserve(1);
  if (follow->place) return follow;
  dormant_.abandon_trimmed();
  refuse(port, stream, follow->channel->channel.name,
         "a node follows at most " + std::to_string(places_.limit()) + " streams. Let topics share `channels`",
         verified);
  return nullptr;
}

bool Follows::ask_locally(SubscriberPort& port, const LogClient::Offer& offer, Mark first_heard, Instant now) {
  std::unique_ptr<Follow> follow = begin(port, offer.stream, offer.channel, offer.node, true);
  if (!follow) return false;
  // A request that waits long for a stopped publisher can no longer be dated, so an early one names its start.
  JoinRequest request = request_of(port, offer.stream, offer.channel, first_heard);
  if (!request.resume && request.subscribed_at <= offer.born) request = {.known = offer.origin, .resume = true};
  follow->board_slot = port.board->take_slot();
  local_->attach(offer.node,
                 {.subscriber = port.id,
                  .board = port.board.get(),
                  .event = port.sleeper.descriptor(),
                  .observer = port.options.observe,
                  .stream = offer.stream,
                  .slot = *follow->board_slot,
                  .join = request},
                 now);
  port.follows[offer.stream] = std::move(follow);
  return true;
}

void Follows::on_grant(SubscriberPort& port, const Letter& grant, const Descriptor& log) {
  const auto found = port.follows.find(grant.stream);
  if (found == port.follows.end() || found->second->reader) return;
  Follow& follow = *found->second;
  if (follow.board_slot != grant.slot) return;  // It answers a request from before the subscriber left and came back.
  const bool sound = std::has_single_bit(grant.capacity) && grant.capacity >= limits::kMinBufferBytes &&
                     grant.capacity <= limits::kMaxBufferBytes && grant.mark.position % 8 == 0;
  if (!sound) {
    port.past[grant.stream].rails_only = true;
    return fall_back_to_rails(port, grant.stream);
  }

  Budget& memory = context_.memory;
  const uint64_t own_bytes = stream_memory::of_local_reader(grant.capacity, grant.has(Letter::kInPlace));
  const auto charged = context_.charged_logs.find(grant.stream);
  follow.log_memory = charged != context_.charged_logs.end()
                          ? charged->second.lock()
                          : context_.charge_log(grant.stream, memory.reserve(grant.capacity));
  if (follow.log_memory) follow.memory = memory.reserve(own_bytes);
  if (!follow.memory) {
    follow.log_memory.reset();
    dormant_.abandon_trimmed();
    if (!memory.reserve(stream_memory::of_windows(grant.capacity, context_.rails.size()))) {
      refuse(port, grant.stream, follow.channel->channel.name, memory_refusal(memory, grant.capacity + own_bytes));
    }
    return fall_back_to_rails(port, grant.stream);
  }
  try {
    map_log(port, follow, grant, log);
  } catch (const std::exception& error) {
    context_.herald.log(LogLevel::kWarning, follow.channel->channel.name + ": using the rails: " + error.what());
    fall_back_to_rails(port, grant.stream);
  }
}

void Follows::map_log(SubscriberPort& port, Follow& follow, const Letter& grant, const Descriptor& log) {
  context_.environment.before_mapping();
  const Placement placement = context_.placement(Placement::Faults::kInBackground);
  auto feed =
      std::make_unique<LogFeed>(RingMemory::map_read_only(log, grant.capacity, placement), grant.has(Letter::kInPlace),
                                placement, port.board->progress(*follow.board_slot), follow.presence);
  hand_over(port, follow, std::move(feed), grant.mark, grant.has(Letter::kFirm));
  context_.counters.add(Counter::kLocalStreams);
  if (follow.delays_decision) context_.rails.post_all(command::Remind{grant.stream});
}

void Follows::fall_back_to_rails(SubscriberPort& port, uint64_t stream) {
  const auto found = port.follows.find(stream);
  if (found == port.follows.end() || found->second->reader) return;
  port.past[stream].rails_first = unserved_offers_ = true;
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
  std::unique_ptr<Follow> begun = begin(port, beat.stream, beat.channel, discovery.node, discovery.verified);
  if (!begun) return false;
  Follow& follow = *begun;
  follow.capacity = uint64_t{1} << beat.capacity_log2;
  if (!reserve_windows(port, follow, discovery.verified)) return false;
  try {
    make_windows(port, follow, discovery);
    hand_over(port, follow, std::make_unique<WindowFeed>(*follow.inflow), follow.inflow->start,
              follow.inflow->has_started());
  } catch (const std::exception& error) {
    refuse(port, beat.stream, follow.channel->channel.name, error.what(), discovery.verified);
    return false;
  }
  for (size_t rail = 0; rail < follow.taps.size(); ++rail) {
    follow.channel->rail_tallies[rail].add(follow.taps[rail]->counters);
    context_.rails.post(rail, command::Attach{follow.taps[rail].get()});
  }
  port.follows[beat.stream] = std::move(begun);
  return true;
}

bool Follows::reserve_windows(SubscriberPort& port, Follow& follow, bool verified) {
  const std::string& channel = follow.channel->channel.name;
  const uint64_t bytes = stream_memory::of_windows(follow.capacity, context_.rails.size());
  if (!verified) {
    follow.unverified_place = unverified_places_.reserve(1);
    follow.unverified_memory = unverified_memory_.reserve(bytes);
    if (!follow.unverified_place || !follow.unverified_memory) {
      refuse(port, follow.stream, channel,
             "its publisher has not answered, and such streams get " + std::to_string(unverified_places_.limit()) +
                 " windows and an eighth of memory_limit in all. Check that unicast reaches it",
             false);
      return false;
    }
  }
  follow.memory = context_.memory.reserve(bytes);
  if (follow.memory) return true;
  if (verified) dormant_.abandon_trimmed();
  refuse(port, follow.stream, channel, memory_refusal(context_.memory, bytes), verified);
  return false;
}

void Follows::make_windows(SubscriberPort& port, Follow& follow, const Discovery& discovery) {
  const wire::Heartbeat& beat = discovery.heartbeat;
  const JoinRequest request = request_of(port, beat.stream, beat.channel, discovery.first_heard);
  // History comes as repairs. A subscriber that gets none would otherwise start after it without a word.
  const bool unrepaired = port.options.observe || (beat.flags & wire::Heartbeat::kBestEffort) != 0;
  follow.inflow = std::make_unique<Inflow>();
  Inflow& inflow = *follow.inflow;
  inflow.stream = beat.stream;
  inflow.channel = beat.channel;
  inflow.subscriber = port.id;
  inflow.observer = port.options.observe;
  const bool firm = start_is_firm(request, discovery.born) || (unrepaired && request.from != From::kLive);
  inflow.start = choose_start(request, discovery.born, beat.origin, beat.oldest, {beat.head, beat.newest});
  inflow.bell = &port.sleeper.bell();
  inflow.lost.set(port.past.get(beat.stream).lost);
  context_.environment.before_mapping();
  const Rails& rails = context_.rails;
  for (size_t rail = 0; rail < rails.size(); ++rail) {
    inflow.lanes.push_back(std::make_unique<Lane>(RingMemory::create(follow.capacity, rails.placement(rail), false),
                                                  inflow.start.position,
                                                  firm ? WindowStart::kStarted : WindowStart::kStartMayMove));
  }
  for (size_t rail = 0; rail < rails.size(); ++rail) follow.taps.push_back(std::make_unique<Tap>(inflow, rail));
}

void Follows::hand_over(SubscriberPort& port, Follow& follow, std::unique_ptr<Feed> feed, Mark start, bool firm) {
  const Channel& channel = follow.channel->channel;
  auto reader = std::make_unique<Reader>(std::move(feed), start, firm);
  reader->stream = follow.stream;
  reader->channel = channel.name;
  if (channel.shared()) reader->shared_pattern = channel.settings->pattern;
  if (channel.shared() && port.options.from != From::kLive) reader->filtered = std::make_unique<FilteredHistory>();
  if (port.past.get(follow.stream).refusal_told) port.past.doubtful(follow.stream).refusal_told = false;
  follow.channel->tally.add(reader->counters);
  follow.reader = std::move(reader);
  port.readers.hand_over(*follow.reader);
  port.sleeper.bell().ring();
}

// A flood of invented streams must not push real ones out of `past`, fill the backlog of events or swamp the log.
void Follows::refuse(SubscriberPort& port, uint64_t stream, std::string_view channel, const std::string& reason,
                     bool verified) {
  if (std::exchange((verified ? port.past[stream] : port.past.doubtful(stream)).refusal_told, true)) return;
  context_.counters.add(Counter::kStreamsRefused);
  const Event event{.kind = EventKind::kStreamRefused, .channel = channel, .stream = stream, .text = reason};
  if (!verified) return context_.herald.post(port.notices, event);
  context_.herald.post_for_certain(port.notices, event);
  context_.herald.log(LogLevel::kWarning, to_string(event));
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
  const bool vanished = reader != nullptr && reader->state != Reader::State::kEnded && !reader->cancelled.get();
  if (reader != nullptr) {
    const bool real = !follow->unverified_place || reader->counters.get(Counter::kMessagesDelivered) > 0;
    PastStreams::Past& past = real ? port.past[stream] : port.past.doubtful(stream);
    // A heartbeat that outlived a process on this host must not bring its stream back.
    const bool hung_up = follow->presence.get() == Presence::kGone;
    past.ended = reader->state == Reader::State::kEnded ||
                 (vanished && hung_up && context_.rendezvous->has_exited(follow->node));
    past.resume = vanished ? reader->next : Mark{};
    past.told = true;
    past.missed = false;
    past.lost = vanished && follow->inflow && follow->inflow->has_lost();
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
  if (reader == nullptr && follow->delays_decision) context_.rails.post_all(command::Remind{stream});
  if (!follow->taps.empty()) port.leaving.push_back(std::move(follow));
}

}  // namespace fanfare
