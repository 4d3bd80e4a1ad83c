#include "middleware/control/publications.h"

#include "config/effective.h"
#include "middleware/control/stream_memory.h"

namespace fanfare {
namespace {

// By then the directory has dropped a subscription that ended, even if it missed the news.
constexpr Duration kDepartureAnnounced = 4s;

}  // namespace

static_assert(sizeof(Publication) + 4096 < stream_memory::kForStream);
static_assert(sizeof(Station) + Repairs::heap_bytes() + 16384 < stream_memory::kForRail);

Publications::Publications(Context& context, Directory& directory, const Subscriptions& subscriptions)
    : context_(context), directory_(directory), expected_(context, directory, subscriptions, events_) {
  if (context.rendezvous) server_.emplace(*context.rendezvous, seats_, static_cast<LogServer::Host&>(*this));
}

LogMemory Publications::make_log(const Channel& channel) {
  const uint64_t capacity = effective_buffer(*channel.settings);
  const uint64_t heap = stream_memory::of_publisher(context_.rails.size());
  Budget::Reservation for_log = context_.memory.reserve(capacity);
  Budget::Reservation for_heap = context_.memory.reserve(heap);
  if (!for_log || !for_heap) {
    for_log.reset();
    for_heap.reset();
    throw Error("cannot publish " + channel.name + ": " + memory_refusal(context_.memory, capacity + heap));
  }
  context_.environment.before_mapping();
  return {std::move(for_log), std::move(for_heap),
          RingMemory::create(capacity, context_.placement(Placement::Faults::kNow), server_.has_value())};
}

Publication& Publications::open(const Channel& channel, PublisherPort& port, LogMemory memory, Instant now) {
  if (publications_.size() == context_.tables.streams) {
    throw Error("cannot publish " + channel.name + ": a node has at most " + std::to_string(context_.tables.streams) +
                " streams. Let topics share `channels`");
  }
  const OutflowPlan plan{.stream = context_.new_id(),
                         .channel = channel.id,
                         .group = channel.group.index,
                         .slot = take_slot(),
                         .settings = channel.settings,
                         .born = now,
                         .home_rail = choose_home(),
                         .mirrored = context_.config.redundancy == Redundancy::kMirror,
                         .shared_memory = server_.has_value(),
                         .tables = context_.tables,
                         .alarms = context_.rails.alarms()};
  auto publication = std::make_shared<Publication>(plan, std::move(memory.ring), context_.environment.origin);
  publications_[plan.stream] = publication;
  ++homed_[plan.home_rail];
  publication->port = &port;
  publication->log_memory = context_.charge_log(plan.stream, std::move(memory.for_log));
  publication->heap_memory = std::move(memory.for_heap);
  publication->channel = context_.channels.open(channel);
  publication->membership = context_.rails.join(channel.group, Membership::kSend);

  ChannelState& state = *publication->channel;
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    publication->stations.push_back(std::make_unique<Station>(publication->outflow, rail));
    state.rail_tallies[rail].add(publication->stations[rail]->counters);
  }
  state.tally.add(publication->counters);
  state.tally.add(publication->stations[0]->steward_counters);
  expected_.add(*publication, now);
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    context_.rails.post(rail, command::AddStation{publication->stations[rail].get()});
  }
  if (server_) server_->offer(publication->outflow, channel.name, now);
  context_.herald.enlist(port.notices, channel.name);
  context_.profile_changed = true;
  return *publication;
}

size_t Publications::take_slot() {
  if (free_slots_.empty()) return publications_.size();
  const size_t slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

size_t Publications::choose_home() const {
  if (context_.config.redundancy != Redundancy::kBalance) return 0;
  return std::min_element(homed_.begin(), homed_.begin() + context_.rails.size()) - homed_.begin();
}

std::shared_ptr<Publication> Publications::remove(Publication& publication, Instant now) {
  const Outflow& outflow = publication.outflow;
  if (server_) server_->withdraw(outflow.stream);
  expected_.remove(publication);
  events_.flush(publication);
  for (const auto& [subscriber, note] : publication.audience.followers()) {
    if (note.standing == Standing::kActive) count_subscriber(*publication.port, subscriber, false);
  }
  ChannelState& state = *publication.channel;
  state.tally.retire(publication.counters);
  state.tally.retire(publication.stations[0]->steward_counters);
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    state.rail_tallies[rail].retire(publication.stations[rail]->counters);
    context_.rails.post(rail, command::RemoveStation{publication.stations[rail].get()});
  }
  free_slots_.push_back(outflow.slot);
  --homed_[outflow.home_rail];
  std::shared_ptr<Publication> removed = std::move(publications_.extract(outflow.stream).mapped());
  directory_.add_closed_stream(state.channel.name, announcement_of(publication), now);
  context_.rails.bury(removed);
  context_.profile_changed = true;
  return removed;
}

DrainResult Publications::drain_result(std::span<Publication* const> publications, Instant now) {
  // A subscriber on this host may have died since the last pass.
  run(true, now);
  expected_.check_for_exits(publications, now);
  std::vector<const Audience*> audiences;
  for (const Publication* publication : publications) {
    if (publication->outflow.reliable()) audiences.push_back(&publication->audience);
  }
  DrainResult result = Audience::count(audiences);
  for (const Publication* publication : publications) result.all_sent &= publication->outflow.all_sent.get();
  return result;
}

void Publications::on_note(const FollowerNote& note, Instant now) {
  const auto found = publications_.find(note.stream);
  if (found != publications_.end() && (!note.local || server_->on_note(note)))
    update_audience(*found->second, note, now);
}

void Publications::update_audience(Publication& publication, const FollowerNote& note, Instant now) {
  if (note.observer) return;
  const Standing before = publication.audience.on_note(note);
  charge_audience(publication);
  if (note.standing == Standing::kLeft) departures_.push_back({now, note.stream, note.subscriber, note.node});
  expected_.on_follower(publication, note.node);
  if (note.standing == before) return;

  constexpr std::array kKinds{EventKind::kSubscriberJoined, EventKind::kSubscriberEvicted, EventKind::kSubscriberLeft};
  events_.tell(publication, kKinds[static_cast<size_t>(note.standing)], note, now);
  if (before == Standing::kActive || note.standing == Standing::kActive) {
    count_subscriber(*publication.port, note.subscriber, note.standing == Standing::kActive);
  }
}

void Publications::charge_audience(Publication& publication) {
  publication.audience_memory = context_.memory.charge(publication.audience.rows() * stream_memory::kForSubscriber);
}

void Publications::forget_departures(Instant now) {
  for (; !departures_.empty() && now - departures_.front().at >= kDepartureAnnounced; departures_.pop_front()) {
    const Departure& departure = departures_.front();
    const auto found = publications_.find(departure.stream);
    if (found == publications_.end() || !found->second->audience.forget_departed(departure.subscriber)) continue;
    charge_audience(*found->second);
    expected_.on_subscribers(departure.node, found->second->channel->channel.name);
  }
}

void Publications::count_subscriber(PublisherPort& port, uint64_t subscriber, bool present) {
  if ((port.streams_by_subscriber[subscriber] += present ? 1 : -1) == 0) port.streams_by_subscriber.erase(subscriber);
  port.subscriber_count.set(port.streams_by_subscriber.size());
}

Instant Publications::run(bool local_activity, Instant now) {
  if (server_) server_->run(local_activity, now);
  for (const std::string& channel : std::exchange(context_.resubscribed, {})) {
    expected_.on_subscribers(context_.identity.node, channel);
  }
  forget_departures(now);
  const Instant due = expected_.run(now);
  events_.run(now);
  return due;
}

bool Publications::add_local(uint64_t stream, const LocalJoin& join) {
  if (context_.rails.is_backed_up(0)) return false;
  context_.rails.post(0, command::AddLocal{publications_.at(stream)->stations[0].get(), join});
  return true;
}

void Publications::remove_local(const FollowerNote& departure) {
  Publication& publication = *publications_.at(departure.stream);
  context_.rails.post(0, command::RemoveLocal{publication.stations[0].get(), departure.subscriber});
  update_audience(publication, departure, context_.environment.now());
}

std::vector<const Publication*> Publications::list() const {
  std::vector<const Publication*> all;
  all.reserve(publications_.size());
  for (const auto& [stream, publication] : publications_) all.push_back(publication.get());
  return all;
}

StreamReport Publications::announcement_of(const Publication& publication) const {
  const Outflow& outflow = publication.outflow;
  return {.stream = outflow.stream,
          .buffer_bytes = outflow.log.capacity(),
          .buffer_used_bytes = outflow.used.get(),
          .born = outflow.born - context_.started_at,
          .first = outflow.log.origin().sequence,
          .end = publications_.contains(outflow.stream) ? 0 : outflow.log.tip().head.sequence};
}

std::multimap<uint64_t, StreamReport> Publications::reports_by_channel() const {
  std::multimap<uint64_t, StreamReport> reports;
  for (const auto& [stream, publication] : publications_) {
    const Outflow& outflow = publication->outflow;
    StreamReport report = announcement_of(*publication);
    for (const auto& [subscriber, note] : publication->audience.followers()) {
      report.followers.push_back({.subscriber = subscriber,
                                  .node = note.node,
                                  .process = events_.describe(note),
                                  .lag_bytes = note.lag_bytes,
                                  .naks = note.naks,
                                  .evicted = note.standing == Standing::kEvicted,
                                  .lost_messages = note.lost,
                                  .local = note.local});
    }
    reports.emplace(outflow.channel, std::move(report));
  }
  return reports;
}

}  // namespace fanfare
