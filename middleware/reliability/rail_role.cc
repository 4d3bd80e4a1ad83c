#include "middleware/reliability/rail_role.h"

namespace fanfare {
namespace {

constexpr uint64_t kReceiveQueueBytes = 4 << 20;  // The default `socket_buffer`.

}  // namespace

Role RailRole::update(bool usable, bool anyone_listens, Position sent, Instant now) {
  Outflow::RailState& shared = outflow_.rails[rail_];
  if (starting_) starting_ = now < outflow_.start_ends();
  Role role = Role::kCarrying;
  if (!usable) {
    role = Role::kOff;
  } else if (outflow_.shared_memory && !starting_ && !anyone_listens && may_fall_quiet(sent)) {
    role = Role::kQuiet;
  } else if (!outflow_.mirrored && now >= needed_until_ && !stands_in(now)) {
    role = Role::kStandby;
  }
  if (role == Role::kOff && shared.steady_at.update(kEndOfTime)) outflow_.nudge_from(0);
  if (role_ == Role::kOff && role != Role::kOff) {
    const bool first_time = shared.on_air_at.get() == kEndOfTime;
    if (first_time) shared.on_air_at.set(now);
    shared.steady_at.set(first_time && starting_ ? now : now + timing::kHoldDown);
  }
  return std::exchange(role_, role);
}

// A subscriber whose process is paused finds a short stream in its receive queue afterwards, provided that it was sent.
// So only a local reader, for whose sake the rail falls quiet, ends that before a receive queue's worth.
bool RailRole::may_fall_quiet(Position sent) const {
  const Log& log = outflow_.log;
  if (outflow_.awaited.get() && role_ != Role::kQuiet) return false;
  return outflow_.local_seats.get() != 0 ||
         sent - log.origin().position >= std::min(log.capacity(), kReceiveQueueBytes);
}

// Whether this is the first steady rail, counting from the stream's home.
bool RailRole::stands_in(Instant now) const {
  for (size_t rail = outflow_.home_rail; rail != rail_; rail = (rail + 1) % outflow_.alarms.size()) {
    if (outflow_.rails[rail].steady_at.get() <= now) return false;
  }
  return true;
}

RailRole::Carried RailRole::carried(Position head) const {
  Carried furthest;
  bool any = starting_;
  for (const Outflow::RailState& rail : outflow_.rail_states()) {
    if (rail.role.get() != Role::kCarrying) continue;
    any = true;
    furthest = {std::max(furthest.boundary, rail.boundary.get()), std::max(furthest.sent, rail.sent.get())};
  }
  return any ? furthest : Carried{head, head};
}

}  // namespace fanfare
