#include "middleware/control/expected_subscribers.h"

namespace fanfare {
namespace {

constexpr Duration kAbsenceCheck = 100ms;

}  // namespace

void ExpectedSubscribers::add(Publication& publication, Instant now) {
  if (!publication.send_stream.reliable()) return;
  auto row = prepare_row(streams_, publication.send_stream.stream, &publication);
  by_channel_.emplace(publication.channel->channel.name, &publication);
  streams_.insert(std::move(row));
  update_all(publication, now);
}

void ExpectedSubscribers::update_all(Publication& publication, Instant now) {
  update(publication, context_.identity.node, now);
  for (const uint64_t node : directory_.nodes()) update(publication, node, now);
}

void ExpectedSubscribers::remove(Publication& publication) {
  if (streams_.erase(publication.send_stream.stream) == 0) return;
  awaited_.erase(publication.send_stream.stream);
  const auto [first, end] = by_channel_.equal_range(publication.channel->channel.name);
  by_channel_.erase(std::find_if(first, end, [&](const auto& row) { return row.second == &publication; }));
}

void ExpectedSubscribers::on_subscribers(uint64_t node, std::string_view channel) {
  if (channel.empty()) changed_nodes_.insert(node);
  for (auto [row, end] = by_channel_.equal_range(channel); row != end; ++row) {
    changed_.emplace(row->second->send_stream.stream, node);
  }
}

void ExpectedSubscribers::on_follower(Publication& publication, uint64_t node) {
  if (publication.audience.absences().contains(node)) changed_.emplace(publication.send_stream.stream, node);
}

// A forgotten node's absences stay, because it never announced that its subscribers had left.
void ExpectedSubscribers::on_forgotten(uint64_t node, Instant now) {
  changed_nodes_.erase(node);
  if (ever_absent_.erase(node) == 0) return;
  for (const auto& [stream, publication] : std::map{awaited_}) {
    if (publication->audience.absences().contains(node)) give_up(*publication, node, now);
  }
}

void ExpectedSubscribers::update(Publication& publication, uint64_t node, Instant now) {
  const Channel& channel = publication.channel->channel;
  const bool own = node == context_.identity.node;
  // A close that is ready to return must not be failed by a newcomer that it had no time to wait for.
  if (publication.send_stream.drained.get() && !publication.audience.absences().contains(node)) return;
  publication.audience.expect(node, own ? own_.subscribers_of(channel) : directory_.subscribers_of(node, channel.name),
                              now);
  if (publication.audience.absences().contains(node)) ever_absent_.insert(node);
  // Past the limit, subscribers are refused, and so are not waited for.
  if (publication.audience.followers().size() >= context_.tables.subscribers_per_stream) {
    publication.audience.absences().clear();
  }
  notify_conductor(publication);
  if (!awaited_.empty()) check_at_ = std::min(check_at_, now + kAbsenceCheck);
}

void ExpectedSubscribers::notify_conductor(Publication& publication) {
  const bool awaited = publication.audience.is_awaited();
  if (publication.send_stream.awaited.get() == awaited) return;
  if (awaited) {
    awaited_[publication.send_stream.stream] = &publication;
  } else {
    awaited_.erase(publication.send_stream.stream);
  }
  publication.send_stream.awaited.set(awaited);
  if (awaited) publication.send_stream.mark_ready_from(0);  // A resting stream must be heard again.
}

void ExpectedSubscribers::give_up(Publication& publication, uint64_t node, Instant now) {
  if (std::exchange(publication.audience.absences().at(node).given_up, true)) return;
  events_.emit(publication, EventKind::kSubscriberEvicted, {.node = node}, now);
  publication.channel->tally.count(Counter::kEvictions, publication.audience.absences().at(node).subscribers.size());
  notify_conductor(publication);
}

void ExpectedSubscribers::give_up_overdue(Publication& publication, Instant now) {
  for (const auto& [node, absence] : publication.audience.absences()) {
    if (now >= absence.since + publication.send_stream.longest_absence()) give_up(publication, node, now);
  }
}

// The directory lists a killed process for seconds. A process that was never seen alive may have died before the stream
// began, so it does not count against the stream.
void ExpectedSubscribers::check_for_exits(std::span<Publication* const> publications, Instant now) {
  if (context_.self.local_scope == 0) return;
  std::map<uint64_t, bool> exited;
  const auto has_exited = [&](uint64_t node) {
    if (!exited.contains(node)) exited[node] = context_.rendezvous->has_exited(node);
    return exited.at(node);
  };
  for (Publication* publication : publications) {
    auto& absences = publication->audience.absences();
    for (auto row = absences.begin(); row != absences.end();) {
      auto& [node, absence] = *row;
      const bool here = !absence.given_up && directory_.local_scope(node) == context_.self.local_scope;
      const bool dead = here && has_exited(node);
      if (dead && absence.known_alive) give_up(*publication, node, now);
      absence.known_alive |= here && !dead;
      row = dead && !absence.known_alive ? absences.erase(row) : std::next(row);
    }
    notify_conductor(*publication);
  }
}

Instant ExpectedSubscribers::run(Instant now) {
  // A change may have been lost for lack of memory.
  if (const uint64_t failures = context_.failed_allocations(); failures != failures_mended_) {
    for (const auto& [stream, publication] : streams_) update_all(*publication, now);
    failures_mended_ = failures;
  }
  for (const uint64_t node : std::exchange(changed_nodes_, {})) {
    const bool was_absent = ever_absent_.erase(node) > 0;
    if (!was_absent && node != context_.identity.node && !directory_.has_wildcards(node)) continue;
    for (const auto& [stream, publication] : streams_) update(*publication, node, now);
  }
  for (const auto& [stream, node] : std::exchange(changed_, {})) {
    if (streams_.contains(stream)) update(*streams_.at(stream), node, now);
  }
  if (now >= check_at_) {
    std::vector<Publication*> awaited;
    awaited.reserve(awaited_.size());
    for (const auto& [stream, publication] : awaited_) awaited.push_back(publication);
    check_for_exits(awaited, now);
    for (Publication* publication : awaited) give_up_overdue(*publication, now);
    check_at_ = now + kAbsenceCheck;
  }
  if (awaited_.empty()) check_at_ = kEndOfTime;
  return check_at_;
}

}  // namespace fanfare
