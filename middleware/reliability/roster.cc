#include "middleware/reliability/roster.h"

namespace fanfare {

bool Roster::on_status(const Remote& from, const wire::Status& status, bool leaving, Instant now) {
  using Effect = SubscriberTable::StatusEffect;
  if ((status.flags & wire::Status::kJoining) != 0) {
    joining_until_ = std::min(now + timing::kJoining, outflow_.born + timing::kLongestStart);
  }
  const Effect effect = subscribers_.on_status(from, status, leaving, now);
  if (effect == Effect::kRefused || effect == Effect::kNone) return effect == Effect::kNone;
  // With many subscribers, an update for each status would be quadratic, so mere progress waits for the next.
  const bool urgent = effect == Effect::kChange || retention_.is_short_of_room();
  due_ = std::min(due_, urgent ? now : now + timing::kBusyInterval);
  return true;
}

void Roster::add_local(const LocalJoin& join, Instant now) {
  subscribers_.add_local(join, now);
  due_ = now;
}

void Roster::remove_local(uint64_t subscriber, Instant now) {
  subscribers_.remove_local(subscriber);
  due_ = now;
}

Instant Roster::update(Notes& notes, Instant now) {
  const Log& log = outflow_.log;
  const bool closed = log.closed();
  const Position head = log.head();

  // A subscriber cannot be blamed for what no rail has sent yet, unless no rail is sending at all.
  Position unsent = head;
  Position offered = 0;
  for (const Outflow::RailState& rail : outflow_.rail_states()) {
    if (rail.role.get() != Role::kCarrying) continue;
    unsent = std::min(unsent, rail.boundary.get());
    offered = std::max(offered, rail.boundary.get());
  }
  if (std::none_of(outflow_.rails.begin(), outflow_.rails.end(),
                   [](const auto& rail) { return rail.role.get() == Role::kCarrying; })) {
    offered = head;
  }

  const SubscriberTable::Summary subscribers = subscribers_.update(closed, head, offered, notes, now);
  const Position hold = std::min(unsent, subscribers.hold);
  outflow_.used.update(std::min(head - hold, log.capacity()));
  look_at_ = head + (outflow_.settings->lifespan == kNever ? log.capacity() / Log::kSegments : 1);
  const Instant due = std::min(
      {subscribers.due, retention_.expire(now),
       closed ? drain_.update(subscribers, joining_until_, now) : retention_.reclaim(hold, joining_until_, now)});
  const bool held_by_subscriber = retention_.is_short_of_room() && !closed && hold < unsent;
  if (outflow_.wants_status.update(held_by_subscriber || subscribers.eviction_near)) outflow_.nudge_from(1);
  return due;
}

}  // namespace fanfare
