#include "middleware/reliability/loss_verdict.h"

namespace fanfare {
namespace {

// A rail that has not reached the range after this long is assumed to lack it. Any error is towards reporting a loss.
constexpr Duration kLongestSkew = 100ms;
constexpr Duration kSettlePoll = 2ms;

}  // namespace

void LossVerdict::on_giving_up(Range range, bool started, Instant now) {
  if (unsettled_.empty()) {
    unsettled_.begin = range.begin;
    since_ = now;
  }
  unsettled_.end = range.end;
  started_ = started;
  rail_window_.unsettled.set(true);
}

Instant LossVerdict::settle(Instant now) {
  bool all_passed = true;
  bool rescued = false;
  bool started = started_;
  for (const auto& other : recv_stream_.rail_windows) {
    if (other.get() == &rail_window_) continue;
    const bool passed = other->filled.get() >= unsettled_.end;
    all_passed &= passed || other->silent.get();
    rescued |= passed && other->skipped_to.get() <= unsettled_.begin;
    started |= other->started_at.get() < unsettled_.end;
  }
  const bool read = recv_stream_.consumed.get() >= unsettled_.end;  // If so, the subscriber has decided itself.
  // Rails that have all given up parts of the range may still hold all of it between them, which only reading shows.
  const bool alone = recv_stream_.rail_windows.size() == 1;
  const bool decided = started ? alone || now >= since_ + kLongestSkew : all_passed;
  if (!read && !rescued && !decided) return now + kSettlePoll;
  if (!read && !rescued && started) rail_window_.lost.set(true);
  rail_window_.unsettled.set(false);
  unsettled_ = {};
  return kEndOfTime;
}

Position LossVerdict::received() const {
  const Position consumed = recv_stream_.consumed.get();
  const Position frontier = recv_stream_.frontier();
  return recv_stream_.any_window(&RailWindow::unsettled) ? consumed : frontier;
}

}  // namespace fanfare
