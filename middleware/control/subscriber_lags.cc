#include "middleware/control/subscriber_lags.h"

namespace fanfare {
namespace {

constexpr Duration kSilence = 3s;
constexpr Duration kOwnPause = 1500ms;
constexpr Duration kNotableAbsence = 2s;

// A subscriber that is stopped looks like one that was killed. Either is shown for this long.
constexpr Duration kSilenceShown = 5min;

// As the conductor has it: a subscriber cannot be blamed for what no rail has sent yet, unless no rail is sending.
Position sent_of(const SendStream& send_stream, Position head) {
  std::optional<Position> sent;
  for (const SendStream::RailState& rail : send_stream.rail_states()) {
    if (rail.role.get() == SendRole::kCarrying) sent = std::max(sent.value_or(0), rail.boundary.get());
  }
  return sent.value_or(head);
}

// A remote subscriber that was given up for its silence.
bool is_still_shown(const FollowerState& departed, Instant now) {
  return departed.died && !departed.local && now < departed.heard_at + kSilenceShown;
}

Duration age_at(Instant time, Instant since) { return time > since ? time - since : Duration{}; }

}  // namespace

void SubscriberLags::sample(std::span<const Publication* const> publications, Instant now) {
  // Time in which this node heard nothing, because it was paused or its caller was away, is nobody's silence.
  if (now >= std::min(looked_at_, context_.rails[0].polled_at()) + kOwnPause) listening_since_ = now;

  for (const Publication* publication : publications) {
    diagnosis::LagHistory& history = sample(*publication, now);
    const Audience& audience = publication->audience;
    Position oldest = wire::kPositionLimit;
    for (const auto& [id, follower] : audience.followers()) oldest = std::min(oldest, follower.consumed);
    for (const auto& [node, absence] : audience.absences()) oldest = std::min(oldest, absence.from);
    for (const auto& [id, departed] : audience.departed()) {
      if (is_still_shown(departed, now)) oldest = std::min(oldest, departed.consumed);
    }
    history.forget_before(oldest);
  }
  looked_at_ = now;
}

diagnosis::LagHistory& SubscriberLags::sample(const Publication& publication, Instant now) const {
  const SendStream& send_stream = publication.send_stream;
  diagnosis::LagHistory& history = publication.lag_history;
  // Nothing was published during a rest, which ended after the last look.
  if (looked_at_ > history.sampled_at()) history.skip_to(looked_at_);
  const Position head = send_stream.log.head();
  history.add({head, sent_of(send_stream, head), publication.counters.get(Counter::kMessagesPublished)}, now);
  return history;
}

void SubscriberLags::annotate(std::span<const Publication* const> publications, NodeReport& report, Instant now) {
  std::map<uint64_t, StreamReport*> streams;
  for (ChannelReport& channel : report.channels) {
    for (StreamReport& stream : channel.streams) streams[stream.stream] = &stream;
  }
  for (const Publication* publication : publications) {
    StreamReport& stream = *streams.at(publication->send_stream.stream);
    sample(*publication, now);
    for (FollowerReport& row : stream.followers) {
      measure(*publication, publication->audience.followers().at(row.subscriber), row, now);
    }
    add_absentees(*publication, stream, now);
  }
}

// A lag is as of the subscriber's last status, so that lost statuses do not make it look slow. A silent one's grows.
void SubscriberLags::measure(const Publication& publication, const FollowerState& state, FollowerReport& row,
                             Instant now) const {
  const diagnosis::LagHistory& history = publication.lag_history;
  // History that a late joiner asks for is not overdue.
  const Instant due_since =
      std::max(state.local ? history.published_at(state.consumed) : history.sent_at(state.consumed), state.joined_at);
  // A subscriber on this host sends no statuses, so only its lack of progress tells.
  row.silent = age_at(now, state.local ? due_since : state.heard_at) >= kSilence && is_unheard(state.node, now);
  row.unreachable = !state.local && is_unreachable(state.node);
  const bool current = !row.silent && !row.unreachable;
  const Position head = publication.send_stream.log.head();
  row.lag_bytes = current ? state.lag_bytes : head - std::min(head, state.consumed);
  row.lag_messages = history.messages_in({state.consumed, state.consumed + row.lag_bytes});
  row.lag_time = row.lag_bytes == 0 ? Duration{} : age_at(current ? state.heard_at : now, due_since);
}

void SubscriberLags::add_absentees(const Publication& publication, StreamReport& report, Instant now) const {
  const auto add = [&](const FollowerState& state, bool evicted) {
    FollowerReport& row = report.absentees.emplace_back(FollowerReport{
        .subscriber = state.subscriber,
        .node = state.node,
        .process = state.node == context_.identity.node ? context_.process : directory_.describe(state.node),
        .naks = state.naks,
        .evicted = evicted});
    measure(publication, state, row, now);
  };
  const Audience& audience = publication.audience;
  for (const auto& [id, departed] : audience.departed()) {
    // A node that announces itself again either rejoins, or is among the absences.
    const bool gone = is_unheard(departed.node, now) || is_unreachable(departed.node);
    if (is_still_shown(departed, now) && gone && !was_restarted(publication, departed.node, departed.heard_at)) {
      add(departed, false);
    }
  }
  const Position head = publication.send_stream.log.head();
  for (const auto& [node, absence] : audience.absences()) {
    const auto is_mapping = [id = node](const FollowerReport& row) { return row.node == id && row.local; };
    if (now < absence.since + kNotableAbsence ||
        std::any_of(report.followers.begin(), report.followers.end(), is_mapping))
      continue;
    if (is_unheard(node, now) &&
        (now >= absence.since + kSilenceShown || was_restarted(publication, node, absence.since)))
      continue;
    for (const uint64_t subscriber : absence.subscribers) {
      add({.subscriber = subscriber,
           .node = node,
           .lag_bytes = head - absence.from,
           .consumed = absence.from,
           .joined_at = absence.since,
           .heard_at = is_unheard(node, now) ? absence.since : now},
          absence.given_up);
    }
  }
}

bool SubscriberLags::is_unheard(uint64_t node, Instant now) const {
  const Instant heard_at = std::max(
      {listening_since_, directory_.heard_at(node).value_or(kLongAgo), paths_.contacted_at(node).value_or(kLongAgo)});
  return node != context_.identity.node && now >= heard_at + kSilence;
}

bool SubscriberLags::is_unreachable(uint64_t node) const {
  bool blocked = false;
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    if (!context_.rails.works(rail)) continue;
    blocked = context_.problems.is_blocked(node, rail);
    if (!blocked) return false;
  }
  return blocked;
}

// Whether a process of the same name and host has joined since.
bool SubscriberLags::was_restarted(const Publication& publication, uint64_t node, Instant since) const {
  const auto name_of = [&](uint64_t id) {
    const std::string process = directory_.describe(id);
    return process.substr(0, process.rfind(", pid "));
  };
  const auto& followers = publication.audience.followers();
  return std::any_of(followers.begin(), followers.end(), [&](const auto& row) {
    return row.second.joined_at > since + kOwnPause && row.second.node != node &&
           name_of(row.second.node) == name_of(node);
  });
}

}  // namespace fanfare
