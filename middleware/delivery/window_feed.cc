#include "middleware/delivery/window_feed.h"

namespace fanfare {

Step WindowFeed::next(Position position) {
  const Position complete = first_.complete();
  if (complete <= position || first_.has_skips() || after_loss_) return search(position);
  return {.kind = Step::Kind::kRecords,
          .records = {first_.at(position), std::min(complete - position, first_.capacity())}};
}

Step WindowFeed::search(Position position) {
  const Skip* loss = nullptr;
  bool elsewhere = false;
  for (const auto& lane : inflow_.lanes) {
    Window& window = lane->window;
    const Position complete = window.complete();
    const Skip* skip = window.skip_after(position);
    const Position end = skip != nullptr ? std::min(skip->from, complete) : complete;
    if (end > position) {
      after_loss_ = awaits_jump_ = false;
      return {.kind = Step::Kind::kRecords,
              .records = {window.at(position), std::min(end - position, window.capacity())}};
    }
    if (skip == nullptr) continue;
    if (skip->from > position || skip->cause == LossCause::kNone) {
      elsewhere = true;  // The window that has it was read a moment too early.
    } else if (loss == nullptr || skip->to.position < loss->to.position) {
      loss = skip;
    }
  }
  if (loss != nullptr) {
    after_loss_ = true;
    return {.kind = Step::Kind::kLoss,
            .overdue = loss->overdue,
            .firm = loss->started,
            .cause = loss->cause,
            .to = loss->to};
  }
  return elsewhere ? Step{.kind = Step::Kind::kAwaiting} : without_records(position);
}

Step WindowFeed::without_records(Position position) const {
  bool given_up = true;
  bool more = !inflow_.has_started();
  for (const auto& lane : inflow_.lanes) {
    if (position >= lane->end.get()) return {.kind = Step::Kind::kEnded};
    given_up &= lane->given_up.get();
    more |= after_loss_ && lane->seen.get() > position;
  }
  // A rail publishes its last records before it gives up, so they may have come since they were looked for.
  if (given_up) return {.kind = inflow_.frontier() > position ? Step::Kind::kAwaiting : Step::Kind::kVanished};
  return {.kind = more ? Step::Kind::kAwaiting : Step::Kind::kIdle};
}

std::optional<Mark> WindowFeed::newest(Position position) {
  std::optional<Mark> found;
  for (const auto& lane : inflow_.lanes) {
    const Position newest = lane->window.newest();
    if (newest == Window::kNoRecord || newest <= (found ? found->position : position)) continue;
    found = Mark{newest, wire::load<wire::RecordHeader>(lane->window.at(newest)).sequence};
  }
  // A record that must be fetched takes a round trip. A caller that jumps at every poll would never get one if each
  // jump went that far, so the one after stays inside the windows.
  if (std::exchange(awaits_jump_, false)) return found;
  for (const auto& lane : inflow_.lanes) {
    const Mark beyond = lane->beyond.get();
    if (beyond.sequence == 0 || beyond.position <= (found ? found->position : position)) continue;
    found = beyond;
    awaits_jump_ = true;
  }
  after_loss_ |= awaits_jump_;
  return found;
}

}  // namespace fanfare
