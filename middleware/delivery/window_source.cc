#include "middleware/delivery/window_source.h"

namespace fanfare {

ReadResult WindowSource::next(Position position) {
  const Bytes records = records_in_first(position);
  return records.empty() ? search(position) : ReadResult{.kind = ReadResult::Kind::kRecords, .records = records};
}

ReadResult WindowSource::search(Position position) {
  const Skip* loss = nullptr;
  bool elsewhere = false;
  for (const auto& rail_window : recv_stream_.rail_windows) {
    Window& window = rail_window->window;
    const Position complete = window.complete();
    const Skip* skip = window.skip_after(position);
    const Position end = skip != nullptr ? std::min(skip->from, complete) : complete;
    if (end > position) {
      after_loss_ = awaits_jump_ = false;
      return {.kind = ReadResult::Kind::kRecords,
              .records = {window.at(position), std::min(end - position, window.capacity())}};
    }
    if (skip == nullptr) continue;
    if (skip->from > position || skip->cause == LossCause::kNone) {
      elsewhere = true;  // The window that has the range was read a moment too early.
    } else if (loss == nullptr || skip->to.position < loss->to.position) {
      loss = skip;
    }
  }
  if (loss != nullptr) {
    after_loss_ = true;
    return {.kind = ReadResult::Kind::kLoss,
            .overdue = loss->overdue,
            .guaranteed = loss->started,
            .cause = loss->cause,
            .to = loss->to};
  }
  return elsewhere ? ReadResult{.kind = ReadResult::Kind::kAwaiting} : without_records(position);
}

ReadResult WindowSource::without_records(Position position) const {
  bool vanished = true;
  bool more = !recv_stream_.has_started();
  for (const auto& rail_window : recv_stream_.rail_windows) {
    if (position >= rail_window->end.get()) return {.kind = ReadResult::Kind::kEnded};
    vanished &= rail_window->vanished.get();
    more |= after_loss_ && rail_window->seen.get() > position;
  }
  // A rail publishes its last records before it gives up, so they may have come since they were looked for.
  if (vanished)
    return {.kind = recv_stream_.frontier() > position ? ReadResult::Kind::kAwaiting : ReadResult::Kind::kVanished};
  return {.kind = more ? ReadResult::Kind::kAwaiting : ReadResult::Kind::kIdle};
}

std::optional<Mark> WindowSource::newest(Position position) {
  std::optional<Mark> found;
  for (const auto& rail_window : recv_stream_.rail_windows) {
    const Position newest = rail_window->window.newest();
    if (newest == Window::kNoRecord || newest <= (found ? found->position : position)) continue;
    found = Mark{newest, wire::load<wire::RecordHeader>(rail_window->window.at(newest)).sequence};
  }
  // A record beyond the windows takes a round trip to fetch. A caller that jumps at every poll would never get a record
  // if each jump went that far, so the next jump stays inside the windows.
  if (std::exchange(awaits_jump_, false)) return found;
  for (const auto& rail_window : recv_stream_.rail_windows) {
    const Mark beyond = rail_window->beyond.get();
    if (beyond.sequence == 0 || beyond.position <= (found ? found->position : position)) continue;
    found = beyond;
    awaits_jump_ = true;
  }
  after_loss_ |= awaits_jump_;
  return found;
}

}  // namespace fanfare
