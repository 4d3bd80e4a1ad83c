#include "middleware/reliability/leave_sender.h"

namespace fanfare {

void LeaveSender::add(Tap& tap, const Path& path, Instant now) {
  tap.leave_by = now + timing::kLeave;
  leaving_.push_back(tap);
  leave_at_ = now;
  leave_interval_.restart(path.round_trip.patience());
}

void LeaveSender::cancel(uint64_t subscriber) {
  const auto is_its = [&](const Tap& tap) { return tap.receiver.inflow().subscriber == subscriber; };
  leaving_.remove_and_dispose_if(is_its, [](Tap* tap) { tap->released.set(true); });
}

void LeaveSender::on_answer(uint64_t subscriber) {
  for (Tap& tap : leaving_) {
    if (tap.receiver.inflow().subscriber == subscriber) tap.receiver.inflow().farewell_heard.store(true);
  }
}

Instant LeaveSender::tend(const StatusSender::Facts& facts, Outbox& outbox, Instant now) {
  const Path& path = facts.path;
  const bool repeat = now >= leave_at_;
  bool cut_short = false;
  for (auto tap = leaving_.begin(); tap != leaving_.end();) {
    Inflow& inflow = tap->receiver.inflow();
    if (path.gone) inflow.farewell_heard.store(true);
    const bool answered = inflow.farewell_heard.load();
    tap->report_due = (tap->report_due || repeat) && path.addressed && !path.gone;
    if (tap->report_due && outbox.room() > 1) {
      tap->report_due = false;
      wire::Status status = facts.node_status(now);
      status.window = !facts.taps.empty() ? std::max(status.window, 1U) : 0;
      tap->receiver.progress().report(status);
      outbox.add_entry(Destination::of(path.address), wire::Type::kLeave, status);
    }
    cut_short |= tap->report_due;
    if (now >= tap->leave_by || (!tap->report_due && (answered || inflow.observer || !path.addressed))) {
      Tap& done = *tap;
      tap = leaving_.erase(tap);
      done.released.set(true);
    } else {
      ++tap;
    }
  }
  if (repeat) leave_at_ = now + leave_interval_.next(10ms + path.round_trip.patience());
  if (cut_short) return now;
  return leaving_.empty() ? kEndOfTime : std::min(leave_at_, leaving_.front().leave_by);
}

}  // namespace fanfare
