#include "middleware/reliability/drain_tracker.h"

namespace fanfare {

Instant DrainTracker::update(const SubscriberTable::Summary& subscribers, Instant joining_until, Instant now) {
  const Position head = outflow_.log.head();

  // Each rail may have listeners that no other reaches, so none may still be sending.
  bool on_air = false;
  bool sending = false;
  for (const Outflow::RailState& rail : outflow_.rail_states()) {
    const Role role = rail.role.get();
    on_air |= role == Role::kQuiet || role == Role::kCarrying;
    sending |= role == Role::kCarrying && rail.sent.get() != head;
  }
  const bool confirmed = subscribers.any && subscribers.all_received && (outflow_.reliable() || !sending);
  if (head == outflow_.log.origin().position || confirmed || (on_air && !sending)) outflow_.all_sent.update(true);

  // Wait up to kLeave for every subscriber to acknowledge the close. One that misses it reports kStreamVanished.
  const bool delivered = outflow_.all_sent.get() && (subscribers.all_received || !outflow_.reliable());
  all_received_at_ = delivered ? std::min(all_received_at_, now) : kEndOfTime;
  const bool acknowledged = subscribers.all_saw_close || now >= after(all_received_at_, timing::kLeave);
  const bool awaited = outflow_.awaited.get() && head != outflow_.log.origin().position;
  const bool started = now >= std::max(outflow_.start_ends(), joining_until) && !awaited;
  outflow_.drained.update(delivered && acknowledged && started && subscribers.all_reported);
  return outflow_.drained.get() ? kEndOfTime : now + 2ms;
}

}  // namespace fanfare
