#include "middleware/reliability/stream_conductor.h"

namespace fanfare {

bool StreamConductor::on_status(const Remote& from, const wire::StatusMessage& status, bool leaving, Instant now) {
  using Effect = SubscriberTable::StatusEffect;
  if ((status.flags & wire::StatusMessage::kJoining) != 0) {
    joining_until_ = std::min(now + timing::kJoining, send_stream_.born + timing::kLongestStart);
  }
  const Effect effect = subscribers_.on_status(from, status, leaving, now);
  if (effect == Effect::kRefused || effect == Effect::kIgnored) return effect == Effect::kIgnored;
  // With many subscribers, an update for each status would be quadratic, so mere progress waits for the next update.
  const bool urgent = effect == Effect::kChange || retention_.is_short_of_room();
  due_ = std::min(due_, urgent ? now : now + timing::kBusyInterval);
  return true;
}

void StreamConductor::add_local(const LocalJoin& join, Instant now) {
  subscribers_.add_local(join, now);
  due_ = now;
}

void StreamConductor::remove_local(uint64_t subscriber, Position consumed, Instant now) {
  subscribers_.remove_local(subscriber, consumed);
  due_ = now;
}

Instant StreamConductor::update(RailEventQueue& rail_events, Instant now) {
  const Log& log = send_stream_.log;
  const bool closed = log.closed();
  const Position head = log.head();

  // A subscriber cannot be blamed for what no rail has sent yet, unless no rail is sending at all.
  Position unsent = head;
  Position offered = 0;
  for (const SendStream::RailState& rail : send_stream_.rail_states()) {
    if (rail.role.get() != SendRole::kCarrying) continue;
    unsent = std::min(unsent, rail.boundary.get());
    offered = std::max(offered, rail.boundary.get());
  }
  if (std::none_of(send_stream_.rails.begin(), send_stream_.rails.end(),
                   [](const auto& rail) { return rail.role.get() == SendRole::kCarrying; })) {
    offered = head;
  }

  const SubscriberTable::Summary subscribers = subscribers_.update(closed, head, offered, rail_events, now);
  const Position hold = std::min(unsent, subscribers.hold);
  send_stream_.used.update(std::min(head - hold, log.capacity()));
  look_at_ = head + (send_stream_.settings->lifespan == kNever ? log.capacity() / Log::kSegments : 1);
  const Instant due = std::min(
      {subscribers.due, retention_.expire(now),
       closed ? drain_.update(subscribers, joining_until_, now) : retention_.reclaim(hold, joining_until_, now)});
  const bool held_by_subscriber = retention_.is_short_of_room() && !closed && hold < unsent;
  if (send_stream_.wants_status.update(held_by_subscriber || subscribers.eviction_near))
    send_stream_.mark_ready_from(1);
  return due;
}

}  // namespace fanfare
