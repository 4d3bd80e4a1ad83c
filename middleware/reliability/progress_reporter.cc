#include "middleware/reliability/progress_reporter.h"

namespace fanfare {
namespace {

using wire::StatusMessage;

constexpr Duration kLongestWatch = 5ms;

}  // namespace

// Nothing announces the subscriber's progress, so it is polled while the publisher or a gap waits for it.
Instant ProgressReporter::watch_subscriber(Instant now) {
  const uint64_t step = state_.rail_window.window.capacity() / 8;
  const Position consumed = state_.recv_stream.consumed.get();
  const Position frontier = state_.recv_stream.frontier();
  attention_at_ = std::max(state_.assembler.seen(), frontier) + step / 2;
  const bool awaited = frontier >= std::max(reported_.consumed, state_.recv_stream.start.position) + step;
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
  return static_cast<uint16_t>((state_.recv_stream.has_lost() ? StatusMessage::kLost : 0) |
                               (state_.choice.depended_on() ? StatusMessage::kNeedsData : 0) |
                               (state_.end.sequence != 0 ? StatusMessage::kSawClose : 0));
}

bool ProgressReporter::has_urgent_news() const {
  if (state_.recv_stream.observer) return false;
  const bool finished =
      state_.end.sequence != 0 && reported_.received < state_.end.position && losses_.received() >= state_.end.position;
  return finished || flags() != reported_.flags ||
         state_.recv_stream.consumed.get() >= reported_.consumed + state_.rail_window.window.capacity() / 8;
}

bool ProgressReporter::has_news() const {
  if (state_.recv_stream.observer) return false;
  return reported_.consumed < std::max(state_.assembler.seen(), state_.recv_stream.frontier()) ||
         state_.choice.any_rail_depended_on();
}

void ProgressReporter::report(StatusMessage& status) {
  // The flags are read last, so that no status shows a loss as received without showing the loss.
  reported_.consumed = state_.recv_stream.consumed.get();
  reported_.received = losses_.received();
  reported_.flags = flags();
  if (state_.recv_stream.observer) return;
  status.subscriber = state_.recv_stream.subscriber;
  status.consumed = reported_.consumed;
  status.received = reported_.received;
  status.flags |= reported_.flags;
  for (const auto& rail_window : state_.recv_stream.rail_windows) status.naks += rail_window->naks.get();
}

}  // namespace fanfare
