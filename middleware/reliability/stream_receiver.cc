#include "middleware/reliability/stream_receiver.h"

namespace fanfare {

using wire::Heartbeat;

void StreamReceiver::share_progress(wire::DataPacket packet, Instant now) {
  if (packet.range().begin > state_.rail_window.seen.get()) state_.choice.on_missed_data(now);
  if (state_.rail_window.started_at.get() == RailWindow::kOpen)
    state_.rail_window.started_at.update(state_.rail_window.window.newest());
  state_.rail_window.filled.set(state_.assembler.filled());
  state_.rail_window.seen.set(state_.assembler.seen());
  if (!packet.has(wire::DataHeader::kRepair)) state_.choice.on_data(now);
}

void StreamReceiver::on_heartbeat(const Heartbeat& beat, Instant now) {
  const auto has = [&](Heartbeat::Flag flag) { return (beat.flags & flag) != 0; };
  state_.best_effort = has(Heartbeat::kBestEffort);
  state_.publisher_waits_longer = has(Heartbeat::kPatient);
  if (beat.oldest.position >= state_.oldest.position) {
    state_.oldest = beat.oldest;
    state_.expired = has(Heartbeat::kExpired);
  }
  if (has(Heartbeat::kClosed)) {
    state_.end = beat.head;
    if (state_.rail_window.end.update(state_.end.position)) state_.recv_stream.waker->wake();
  }
  // An answer comes by unicast and can overtake data, so it says nothing of what should have arrived.
  if (has(Heartbeat::kAnswer)) return state_.choice.on_answer(now);
  if (beat.sent > state_.assembler.seen()) state_.choice.on_missed_data(now);
  state_.choice.on_heartbeat(has(Heartbeat::kStandby), now);
  state_.assembler.expect(beat.sent, now, has(Heartbeat::kStandby));
  if (beat.sent == beat.head.position) state_.assembler.note_landmark(beat.head);
  if (beat.newest < beat.sent) state_.assembler.note_newest({beat.newest, beat.head.sequence - 1});
}

void StreamReceiver::on_fresh_head(Position head) {
  if (state_.assembler.filled() >= head && state_.rail_window.mark_started()) state_.recv_stream.waker->wake();
}

Instant StreamReceiver::on_timer(const Path& path, Outbox& outbox, Instant now) {
  state_.assembler.catch_up(now);
  Instant due = kEndOfTime;
  if (state_.several_rails) {
    const Range missing{state_.assembler.filled(), std::min(state_.assembler.seen(), state_.assembler.refresh_limit())};
    due = state_.choice.on_timer(missing, path.round_trip.mean(), now);
  }
  state_.rail_window.seen.update(state_.assembler.seen());
  state_.rail_window.dormant.update(path.dormant);
  state_.rail_window.attached.update(true);
  if (path.overrun && !state_.assembler.gaps().empty()) state_.assembler.blame_subscriber();
  state_.rail_window.overflowed.update(state_.assembler.overflowed() || (path.overrun && !path.dormant));
  if (!state_.assembler.gaps().empty()) {
    share_newest(path);
    losses_.give_up_unoffered(now);
    if (losses_.may_still_arrive(path, now)) {
      due = std::min(
          due, state_.is_repairable() ? naks_.ask_for_repairs(path, outbox, now) : losses_.abandon_gaps(path, now));
    }
  }
  due = std::min({due, losses_.on_timer(path, now), progress_.watch_subscriber(now)});
  state_.rail_window.filled.update(state_.assembler.filled());
  return due;
}

// A subscriber that has fallen behind can jump to a record that the window lacks, while it can still be fetched.
void StreamReceiver::share_newest(const Path& path) {
  const bool fetchable = state_.is_repairable() && !path.gone && !path.dormant &&
                         state_.assembler.newest().position >= state_.oldest.position;
  const Mark newest = fetchable && state_.assembler.overflowed() ? state_.assembler.newest() : Mark{};
  if (std::exchange(shared_beyond_, newest.sequence) != newest.sequence) state_.rail_window.beyond.set(newest);
}

}  // namespace fanfare
