#include "middleware/reliability/loss_policy.h"

namespace fanfare {
namespace {

constexpr Duration kReorderWait = 200us;  // Before a gap that nobody will repair becomes a loss.
constexpr Duration kLastPackets = 20ms;   // That may still follow a publisher's goodbye, by a slower way.

}  // namespace

void LossPolicy::give_up_unoffered(Instant now) {
  give_up_before(state_.oldest, state_.expired ? LossCause::kExpired : LossCause::kNetwork, now);
}

bool LossPolicy::may_still_arrive(const Path& path, Instant now) const {
  return !state_.rail_window.silent.get() || now < path.heard_at + kLastPackets;
}

Instant LossPolicy::on_timer(const Path& path, Instant now) {
  const Instant due = std::min({watch_silence(path, now), verdict_.on_timer(now)});
  return std::exchange(waits_for_other_rail_, false) ? std::min(due, now + kReorderWait) : due;
}

// Without repairs, a gap is a loss as soon as it cannot be mere reordering or skew.
Instant LossPolicy::abandon_gaps(const Path& path, Instant now) {
  Gaps& gaps = state_.assembler.gaps();
  while (!gaps.empty()) {
    const Instant give_up_at = gaps.front().noticed_at + kReorderWait + path.round_trip.mean() / 2;
    if (now < give_up_at) return give_up_at;
    if (!state_.choice.may_repair(gaps.front(), now)) return now + kReorderWait;
    const Mark resume = state_.assembler.resume_point();
    if (resume.sequence == 0 || !give_up(resume, LossCause::kNetwork, now)) break;
  }
  return kEndOfTime;
}

// Whole records that lie between the gaps are still delivered.
void LossPolicy::give_up_before(Mark bound, LossCause cause, Instant now) {
  while (!state_.assembler.gaps().empty() && state_.assembler.filled() < bound.position) {
    const Mark held = state_.assembler.gaps().resume();
    if (!give_up(held.sequence != 0 && held.position < bound.position ? held : bound, cause, now)) return;
  }
}

bool LossPolicy::give_up(Mark to, LossCause cause, Instant now) {
  waits_for_other_rail_ = !state_.choice.may_give_up(state_.assembler.gaps().front(), to.position, now);
  if (waits_for_other_rail_) return false;
  // For a subscriber that is a window behind, the answer would be stale before it could use it.
  const Position consumed = state_.recv_stream.consumed.get();
  const bool useful = consumed >= state_.recv_stream.frontier() ||
                      to.position + state_.rail_window.window.capacity() / 4 <= state_.assembler.refresh_limit();
  if (!useful && !state_.rail_window.silent.get()) return false;
  const bool started = state_.recv_stream.has_started();
  if (!state_.assembler.can_give_up(to)) return false;
  verdict_.on_giving_up({state_.assembler.base(), to.position}, started, now);
  state_.assembler.give_up(to,
                           state_.assembler.overflowed() || state_.recv_stream.any_window(&RailWindow::overflowed)
                               ? LossCause::kSlowSubscriber
                               : cause,
                           started, now);
  return true;
}

Instant LossPolicy::watch_silence(const Path& path, Instant now) {
  const Instant silent_at = path.heard_at + (path.gone ? kLastPackets : timing::kVanish);
  state_.rail_window.silent.update(now >= silent_at);
  if (now < silent_at) {
    state_.rail_window.given_up.update(false);
    return silent_at;
  }
  if (!path.gone && !state_.choice.all_rails_silent()) {
    state_.rail_window.given_up.update(false);
    return now + timing::kBusyInterval;
  }

  // A publisher that waits longer than its subscribers may yet come back with the repairs, so for it the unknown tail
  // starts at the first gap.
  const LossCause cause = state_.is_repairable() ? LossCause::kPublisherGone : LossCause::kNetwork;
  bool settled = state_.assembler.filled() >= state_.oldest.position || state_.assembler.gaps().empty();
  if (path.gone || !state_.publisher_waits_longer) {
    if (state_.end.sequence != 0) state_.assembler.expect(state_.end.position, now);
    state_.assembler.catch_up(now);
    while (state_.assembler.gaps().resume().sequence != 0 && give_up(state_.assembler.gaps().resume(), cause, now)) {
    }
    give_up_before(state_.end, cause, now);
    settled &= state_.assembler.gaps().resume().sequence == 0 && state_.assembler.filled() >= state_.end.position;
  }
  if (settled && state_.rail_window.given_up.update(true)) state_.recv_stream.waker->wake();
  return now + timing::kBusyInterval;
}

}  // namespace fanfare
