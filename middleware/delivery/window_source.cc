#include "middleware/delivery/window_source.h"

namespace fanfare {

ReadResult WindowSource::next(Position position) {
  ReadResult result = search(position);
  if (!resumes_at_newest()) return result;
  const bool lost = result.kind == ReadResult::Kind::kLoss;
  if (!is_lapped(position) && !(lost && result.cause == LossCause::kSlowSubscriber)) return result;
  const Position from = lost ? result.to.position : position;
  const Mark to = resume_point(from);
  if (to.position <= from) return result;
  after_loss_ = true;
  return {.kind = ReadResult::Kind::kLoss,
          .guaranteed = recv_stream_.has_started(),
          .cause = LossCause::kSlowSubscriber,
          .to = to};
}

bool WindowSource::is_lapped(Position position) const {
  return std::any_of(recv_stream_.rail_windows.begin(), recv_stream_.rail_windows.end(), [&](const auto& rail_window) {
    return rail_window->overflowed.get() && rail_window->seen.get() > position + rail_window->window.capacity();
  });
}

// The newest record that can still be fetched. Failing that, past all that a full window holds, which is old by now.
Mark WindowSource::resume_point(Position position) const {
  Mark found{position, 0};
  for (const auto& rail_window : recv_stream_.rail_windows) {
    const Window& window = rail_window->window;
    if (const Position newest = window.newest(); newest != Window::kNoRecord && newest >= found.position) {
      const auto record = wire::load<wire::RecordHeader>(window.at(newest));
      const Mark after{newest + record.footprint(), record.sequence + 1};
      const bool is_old = rail_window->overflowed.get() && rail_window->seen.get() > after.position;
      found = is_old ? after : Mark{newest, record.sequence};
    }
    if (const Mark beyond = rail_window->beyond.get(); beyond.sequence != 0 && beyond.position > found.position)
      found = beyond;
  }
  return found;
}

Mark WindowSource::head(Mark next) const {
  Mark head = next;
  for (const auto& rail_window : recv_stream_.rail_windows) {
    if (const Position newest = rail_window->window.newest(); newest != Window::kNoRecord && newest >= head.position) {
      const auto record = wire::load<wire::RecordHeader>(rail_window->window.at(newest));
      head = {newest + record.footprint(), record.sequence + 1};
    }
    if (const Mark heard = rail_window->head.get(); heard.sequence != 0 && heard.position > head.position) head = heard;
  }
  return head;
}

Instant WindowSource::waiting_since(Position position) const {
  const bool here = position < arrived();
  Instant since = kEndOfTime;
  for (const auto& rail_window : recv_stream_.rail_windows) {
    if (here && rail_window->arrivals) since = std::min(since, rail_window->arrivals->find(position));
    if (!here && rail_window->seen.get() > position) since = std::min(since, rail_window->missing_since.get());
  }
  return since;
}

bool WindowSource::is_repaired(Range range) const {
  return std::any_of(recv_stream_.rail_windows.begin(), recv_stream_.rail_windows.end(),
                     [&](const auto& rail_window) { return rail_window->repairs.overlaps(range); });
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
