#include "middleware/control/publications.h"

#include "config/effective.h"

namespace fanfare {

Publications::Publications(Context& context, const Directory& directory) : context_(context), directory_(directory) {
  if (context.rendezvous) server_.emplace(*context.rendezvous, seats_, static_cast<LogServer::Host&>(*this));
}

Publication& Publications::open(const Channel& channel, PublisherPort& port) {
  if (publications_.size() == context_.tables.streams) {
    throw Error("cannot publish " + channel.name + ": a node has at most " + std::to_string(context_.tables.streams) +
                " streams. Let topics share `channels`");
  }
  const uint64_t capacity = effective_buffer(*channel.settings);
  Budget::Reservation memory = context_.memory.reserve(capacity);
  if (!memory) throw Error("cannot publish " + channel.name + ": " + memory_refusal(context_.memory, capacity));
  context_.environment.before_mapping();
  RingMemory ring = RingMemory::create(capacity, {.pretouch = context_.environment.pretouch}, server_.has_value());

  const OutflowPlan plan{.stream = context_.new_id(),
                         .channel = channel.id,
                         .group = channel.group.index,
                         .slot = take_slot(),
                         .settings = channel.settings,
                         .born = context_.environment.now(),  // After the ring: a large one takes a while.
                         .home_rail = choose_home(),
                         .mirrored = context_.config.redundancy == Redundancy::kMirror,
                         .shared_memory = server_.has_value(),
                         .tables = context_.tables,
                         .alarms = context_.rails.alarms()};
  auto publication = std::make_shared<Publication>(plan, std::move(ring), context_.environment.origin);
  publications_[plan.stream] = publication;
  ++homed_[plan.home_rail];
  publication->port = &port;
  publication->memory = std::move(memory);
  publication->channel = context_.channels.open(channel);
  publication->membership = context_.channels.join(channel.group, Channels::Use::kSend);

  ChannelState& state = *publication->channel;
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    publication->stations.push_back(std::make_unique<Station>(publication->outflow, rail));
    state.rail_tallies[rail].add(publication->stations[rail]->counters);
  }
  state.tally.add(publication->counters);
  state.tally.add(publication->stations[0]->steward_counters);
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    context_.rails.post(rail, command::AddStation{publication->stations[rail].get()});
  }
  if (server_) server_->offer(publication->outflow, channel.name);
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

std::shared_ptr<Publication> Publications::remove(Publication& publication) {
  const Outflow& outflow = publication.outflow;
  if (server_) server_->withdraw(outflow.stream);
  for (const auto& [subscriber, note] : publication.followers) {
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
  context_.rails.bury(removed);
  context_.profile_changed = true;
  return removed;
}

DrainResult Publications::drain_result(std::span<Publication* const> publications) {
  // A subscriber of several channels counts once, by the worst.
  enum Outcome { kComplete, kBehind, kLost, kEvicted };
  std::map<uint64_t, Outcome> outcomes;
  const auto record = [&](uint64_t subscriber, Outcome outcome) {
    outcomes[subscriber] = std::max(outcomes[subscriber], outcome);
  };
  DrainResult result;
  for (const Publication* publication : publications) {
    result.all_sent &= publication->outflow.all_sent.get();
    if (!publication->outflow.reliable()) continue;
    for (const uint64_t subscriber : publication->left_with_loss) record(subscriber, kLost);
    for (const auto& [subscriber, note] : publication->followers) {
      const bool evicted = note.standing == Standing::kEvicted && (note.lost || !note.complete);
      record(subscriber, evicted ? kEvicted : note.lost ? kLost : note.complete ? kComplete : kBehind);
    }
    for (const uint64_t subscriber : publication->left_complete) record(subscriber, kComplete);
  }
  for (const auto& [subscriber, outcome] : outcomes) {
    ++*std::array{&result.complete, &result.behind, &result.lost, &result.evicted}[outcome];
  }
  return result;
}

void Publications::on_note(const FollowerNote& note) {
  const auto found = publications_.find(note.stream);
  if (found == publications_.end()) return;
  Publication& publication = *found->second;
  if (note.local && note.standing != Standing::kLeft) server_->grant(note);
  if (note.observer) return;

  const auto known = publication.followers.find(note.subscriber);
  const Standing before = known != publication.followers.end() ? known->second.standing : Standing::kLeft;
  if (note.standing != Standing::kLeft) {
    publication.followers[note.subscriber] = note;
  } else {
    publication.followers.erase(note.subscriber);
    auto& left = note.lost ? publication.left_with_loss : publication.left_complete;
    if ((note.lost || note.complete) && left.size() < limits::kSubscribersPerStream) left.insert(note.subscriber);
  }
  if (note.standing == before) return;

  if (before == Standing::kActive || note.standing == Standing::kActive) {
    count_subscriber(*publication.port, note.subscriber, note.standing == Standing::kActive);
  }
  constexpr std::array kKinds{EventKind::kSubscriberJoined, EventKind::kSubscriberEvicted, EventKind::kSubscriberLeft};
  const std::string process = describe(note);
  context_.herald.tell(publication.port->notices, {.kind = kKinds[static_cast<size_t>(note.standing)],
                                                   .channel = publication.channel->channel.name,
                                                   .stream = note.stream,
                                                   .text = process});
}

void Publications::count_subscriber(PublisherPort& port, uint64_t subscriber, bool present) {
  if ((port.streams_by_subscriber[subscriber] += present ? 1 : -1) == 0) port.streams_by_subscriber.erase(subscriber);
  port.subscriber_count.set(port.streams_by_subscriber.size());
}

std::string Publications::describe(const FollowerNote& note) const {
  const std::string pid = "pid " + std::to_string(note.pid);
  if (note.node == context_.identity.node) return "this process (" + pid + ")";
  const std::string described = directory_.describe(note.node);
  return described.empty() ? pid + (note.local ? " on this host" : "") : described;
}

void Publications::run(bool local_activity, Instant now) {
  if (server_) server_->run(local_activity, now);
}

void Publications::add_local(uint64_t stream, const LocalJoin& join) {
  context_.rails.post(0, command::AddLocal{publications_.at(stream)->stations[0].get(), join});
}

void Publications::remove_local(uint64_t stream, uint64_t subscriber) {
  context_.rails.post(0, command::RemoveLocal{publications_.at(stream)->stations[0].get(), subscriber});
}

std::vector<const Publication*> Publications::list() const {
  std::vector<const Publication*> all;
  all.reserve(publications_.size());
  for (const auto& [stream, publication] : publications_) all.push_back(publication.get());
  return all;
}

std::vector<std::string> Publications::topics() const {
  std::vector<std::string> names;
  for (const auto& [stream, publication] : publications_) {
    if (!publication->channel->channel.shared()) names.push_back(publication->channel->channel.name);
  }
  return names;
}

std::multimap<uint64_t, StreamReport> Publications::reports_by_channel() const {
  std::multimap<uint64_t, StreamReport> reports;
  for (const auto& [stream, publication] : publications_) {
    const Outflow& outflow = publication->outflow;
    StreamReport report{
        .stream = stream, .buffer_bytes = outflow.log.capacity(), .buffer_used_bytes = outflow.used.get()};
    for (const auto& [subscriber, note] : publication->followers) {
      report.followers.push_back({.subscriber = subscriber,
                                  .node = note.node,
                                  .process = describe(note),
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
