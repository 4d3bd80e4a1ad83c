#include "middleware/reliability/progress_reporter.h"

namespace fanfare {
namespace {

using wire::Status;

constexpr Duration kLongestWatch = 5ms;

}  // namespace

// Nothing announces the subscriber's progress, so it is polled while the publisher or a gap waits for it.
Instant ProgressReporter::watch_subscriber(Instant now) {
  const uint64_t step = state_.lane.window.capacity() / 8;
  const Position consumed = state_.inflow.consumed.get();
  const Position frontier = state_.inflow.frontier();
  attention_at_ = std::max(state_.assembler.seen(), frontier) + step / 2;
  const bool awaited = frontier >= std::max(reported_.consumed, state_.inflow.start.position) + step;
  if (!awaited && state_.assembler.is_whole()) {
    watch_interval_.restart(timing::kShortest);
    return kEndOfTime;
  }
  if (consumed >= frontier && state_.assembler.seen() <= state_.assembler.refresh_limit() &&
      !state_.assembler.gaps().empty()) {
    return kEndOfTime;
  }
  if (std::exchange(watched_consumed_, consumed) != consumed) watch_interval_.restart(timing::kShortest);
  return now + watch_interval_.next(kLongestWatch);
}

uint16_t ProgressReporter::flags() const {
  return static_cast<uint16_t>((state_.inflow.has_lost() ? Status::kLost : 0) |
                               (state_.choice.depended_on() ? Status::kNeedsData : 0) |
                               (state_.end.sequence != 0 ? Status::kSawClose : 0));
}

bool ProgressReporter::has_urgent_news() const {
  if (state_.inflow.observer) return false;
  const bool finished =
      state_.end.sequence != 0 && reported_.received < state_.end.position && losses_.received() >= state_.end.position;
  return finished || flags() != reported_.flags ||
         state_.inflow.consumed.get() >= reported_.consumed + state_.lane.window.capacity() / 8;
}

bool ProgressReporter::has_news() const {
  if (state_.inflow.observer) return false;
  return reported_.consumed < std::max(state_.assembler.seen(), state_.inflow.frontier()) ||
         state_.choice.any_rail_depended_on();
}

void ProgressReporter::report(Status& status) {
  // The flags are read last, so that no status shows a loss as received without showing the loss.
  reported_.consumed = state_.inflow.consumed.get();
  reported_.received = losses_.received();
  reported_.flags = flags();
  if (state_.inflow.observer) return;
  status.subscriber = state_.inflow.subscriber;
  status.consumed = reported_.consumed;
  status.received = reported_.received;
  status.flags |= reported_.flags;
  for (const auto& lane : state_.inflow.lanes) status.naks += lane->naks.get();
}

}  // namespace fanfare
