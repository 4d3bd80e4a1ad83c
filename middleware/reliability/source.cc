#include "middleware/reliability/source.h"

namespace fanfare {
namespace {

using wire::Heartbeat;
using wire::Status;

// A publisher that does not answer may still be real, behind a one-way link or a slow address look-up.
constexpr Duration kProofWait = 20ms;
constexpr Duration kNoteRetry = 100ms;
constexpr Duration kFirstRefusalRetry = 20ms;
constexpr Duration kLongestRefusalRetry = 1s;
constexpr Duration kLongestProbe = 25ms;

// While windows are being made, the publisher is paced to what the rail can keep for them.
constexpr uint32_t kJoiningWindow = 256;
constexpr Duration kLongestJoin = 10s;  // Touching a window of a gigabyte takes seconds.

// An answer takes a packet each way, so a busy stream asks for one only this often.
constexpr Duration kMeasureInterval = timing::kBusyInterval / 2;

}  // namespace

Source::Source(uint64_t stream, uint64_t channel, Instant now) : stream_(stream), channel_(channel) {
  path_.heard_at = now;
}

bool Source::report_unfollowed(Notes& notes) const {
  if (!undecided() || ask_again_) return true;
  const bool dated = discovery_.heartbeat.stream == stream_;
  return notes.post(Unfollowed{stream_, channel_, dated ? discovery_.born : path_.heard_at}, false);
}

bool Source::remind() {
  if (!undecided() || ask_again_) return false;
  noted_at_ = kLongAgo;
  return true;
}

void Source::reconsider(const Interest& interest, Instant now) {
  interest_ = interest;
  if (!undecided()) discovery_.first_heard = {};
  // Normally wait for a fresh heartbeat. Keep one that has yet to be acted on, or the last after kGone: no other may
  // come.
  described_ &= path_.gone || keeps_packets();
  undecided_since_ = now;
  refusal_interval_.restart(kFirstRefusalRetry);
  noted_at_ = kLongAgo;
  ask_again_ = false;
  retry_at_ = now;
  retry_interval_.restart(path_.round_trip.patience());
}

void Source::on_decision(uint64_t generation, bool ask_again, Outbox& outbox, Instant now) {
  if (!undecided() || generation != interest_.generation || (ask_again && !described_)) return;
  ask_again_ = ask_again;
  if (ask_again) {
    ask_again_in_ = discovery_.verified ? refusal_interval_.next(kLongestRefusalRetry) : kLongestRefusalRetry;
    return;
  }
  undecided_since_ = kEndOfTime;
  if (has_taps() || !leaving_.empty()) return;
  retry_at_ = kEndOfTime;
  Status done = node_status(now);
  done.window = 0;
  if (path_.addressed) outbox.add_entry(Destination::of(path_.address), wire::Type::kLeave, done);
}

void Source::attach(Tap& tap) {
  // A LEAVE that is still being repeated for the subscriber's last subscription would end this one.
  const auto is_earlier = [&](const Tap& old) {
    return old.receiver.inflow().subscriber == tap.receiver.inflow().subscriber;
  };
  leaving_.remove_and_dispose_if(is_earlier, [](Tap* old) { old->released.set(true); });
  taps_.push_back(tap);
  dormancy_noted_ = false;
}

void Source::finish_attaching(Tap& tap, Instant now) {
  if (discovery_.heartbeat.stream == stream_) tap.receiver.on_heartbeat(discovery_.heartbeat, now);
  if (last_multicast_beat_.stream == stream_) tap.receiver.on_heartbeat(last_multicast_beat_, now);
  retry_at_ = measured_at_ = now;  // Only an answer to a later status shows that the publisher knows of this tap.
  retry_interval_.restart(path_.round_trip.patience());
}

void Source::detach(Tap& tap, bool say_so, Instant now) {
  taps_.erase(Taps::s_iterator_to(tap));
  delivered_to_ = std::max(delivered_to_, tap.receiver.inflow().consumed.get());
  if (!has_taps() && !undecided()) retry_at_ = kEndOfTime;
  if (!say_so) return tap.released.set(true);
  tap.leave_by = now + timing::kLeave;
  leaving_.push_back(tap);
  leave_at_ = now;
  leave_interval_.restart(path_.round_trip.patience());
}

void Source::learn_address(const PeerAddress& from, uint32_t number) {
  if (!path_.addressed) path_.number = reported_number_ = number;
  path_.address = from;
  path_.addressed = true;
}

void Source::notice(wire::DataPacket packet, const PeerAddress& from) {
  if (!packet.has(wire::DataHeader::kUnicast)) learn_address(from, packet.number());
  busy_ = true;
  const bool starts_news = packet.has(wire::DataHeader::kStartsRecord) && packet.position() >= delivered_to_;
  if (undecided() && discovery_.first_heard.sequence == 0 && starts_news) {
    discovery_.first_heard = packet.first_record();
  }
}

void Source::on_heartbeat(const Heartbeat& beat, const Remote& from, Instant now) {
  learn_address(from.address, beat.number);
  path_.heard_at = now;
  path_.gone |= (beat.flags & Heartbeat::kGone) != 0;
  if (path_.gone) discovery_.gone_at = std::min(discovery_.gone_at, now);
  asked_ |= (beat.flags & Heartbeat::kWantsStatus) != 0;
  if ((beat.flags & Heartbeat::kAnswer) != 0) {
    path_.round_trip.on_echo(beat.echo, now);
    if (!undecided() && wire::distance(RoundTrip::timestamp(measured_at_), beat.echo) >= 0) retry_at_ = kEndOfTime;
  } else {
    // A heartbeat that was overtaken must not hide the close from a tap that is attached later.
    if ((beat.flags & Heartbeat::kClosed) >= (last_multicast_beat_.flags & Heartbeat::kClosed))
      last_multicast_beat_ = beat;
    if (wire::distance(path_.number, beat.number) > 0) path_.number = beat.number;
  }

  // Each delay on the way makes the stream look younger, so the earliest estimate is the best.
  const Instant born = now - Duration{beat.age_nanoseconds};
  discovery_.born = discovery_.heartbeat.stream == stream_ ? std::min(discovery_.born, born) : born;
  discovery_.node = from.node;
  if (beat.head.position >= delivered_to_) {
    if (!described_ || !undecided()) discovery_.heartbeat = beat;
    if (undecided() && discovery_.first_heard.sequence == 0) discovery_.first_heard = beat.head;
    described_ = true;
  }
  for (Tap& tap : taps_) {
    tap.receiver.on_heartbeat(beat, now);
    tap.receiver.on_fresh_head(beat.head.position);
  }
}

void Source::on_leave_ack(uint64_t subscriber) {
  for (Tap& tap : leaving_) {
    if (tap.receiver.inflow().subscriber == subscriber) tap.receiver.inflow().farewell_heard.store(true);
  }
}

void Source::abandon(Instant now) {
  if (now >= path_.heard_at + dormant_after_) path_.heard_at = std::min(path_.heard_at, now - timing::kVanish);
}

Instant Source::tend(Outbox& outbox, Notes& notes, Instant now) {
  Instant due = has_taps() ? kEndOfTime : std::max(forget_at(), now + 1ms);
  const bool dormant = now >= path_.heard_at + dormant_after_;
  if (std::exchange(path_.dormant, dormant) && !dormant) dormant_after_ = std::min(2 * dormant_after_, timing::kVanish);
  for (Tap& tap : taps_) due = std::min(due, tap.receiver.tend(path_, outbox, now));
  if (has_taps()) due = std::min(due, watch_dormancy(notes, now));
  if (undecided()) due = std::min(due, seek_decision(notes, now));
  if (!leaving_.empty()) due = std::min(due, send_leaves(outbox, now));
  const bool reachable = path_.addressed && !path_.gone;
  if (reachable && (has_taps() || undecided())) due = std::min(due, send_statuses(outbox, now));
  return due;
}

// After the receivers have marked their windows, which the control thread looks at when it reads the note.
Instant Source::watch_dormancy(Notes& notes, Instant now) {
  dormancy_noted_ = path_.dormant && (dormancy_noted_ || notes.post(Dormancy{stream_}, false));
  if (!path_.dormant) return path_.heard_at + dormant_after_;
  return dormancy_noted_ ? kEndOfTime : now + kNoteRetry;
}

Instant Source::seek_decision(Notes& notes, Instant now) {
  if (!described_) return kEndOfTime;
  const bool verified = path_.round_trip.measured();
  const bool newly_verified = verified && !discovery_.verified;
  const Instant first = verified ? now : undecided_since_ + kProofWait;
  const Instant due = newly_verified ? now : std::max(first, noted_at_ + (ask_again_ ? ask_again_in_ : kNoteRetry));
  if (now < due) return due;
  discovery_.generation = interest_.generation;
  discovery_.verified = verified;
  notes.post(discovery_, true);
  noted_at_ = now;
  return now + kNoteRetry;
}

Status Source::node_status(Instant now) const {
  const auto pacing = [](const Tap& tap) { return !tap.receiver.inflow().observer; };
  const bool paces = has_taps() ? std::any_of(taps_.begin(), taps_.end(), pacing) : !interest_.observers_only;
  return {.stream = stream_,
          .number = path_.number,
          .window = paces ? path_.window : 0,
          .timestamp = RoundTrip::timestamp(now),
          .round_trip_microseconds = static_cast<uint32_t>((path_.round_trip.mean() + 999ns) / 1us),
          .capabilities = wire::kCapabilities};
}

Instant Source::send_statuses(Outbox& outbox, Instant now) {
  const auto any_tap = [&](auto&& has) {
    return std::any_of(taps_.begin(), taps_.end(), [&](const Tap& tap) { return (tap.receiver.*has)(); });
  };
  const auto next_routine = [&] {
    const bool active = path_.number != reported_number_ || any_tap(&Receiver::has_news);
    return active ? reported_at_ + timing::kBusyInterval : next_tick(reported_at_, timing::kIdleStatus);
  };
  const bool retry = now >= retry_at_;
  const bool routine = has_taps() && now >= next_routine();
  if (!statuses_left_ && (retry || routine || asked_ || queue_report_due() || any_tap(&Receiver::has_urgent_news))) {
    Status common = node_status(now);
    const bool joining =
        undecided() && !ask_again_ && !interest_.observers_only && now < undecided_since_ + kLongestJoin;
    if (joining) common.flags |= Status::kJoining;
    const bool stale = now >= measured_at_ + kMeasureInterval && (busy_ || any_tap(&Receiver::has_news));
    if (retry || stale) common.flags |= Status::kWantsAnswer;
    if (stale && retry_at_ == kEndOfTime) measured_at_ = now;

    const Destination publisher = Destination::of(path_.address);
    if (!has_taps()) {
      if (joining) common.number = reported_number_;
      common.window = joining ? std::min(common.window, kJoiningWindow) : 0;
      outbox.add_entry(publisher, wire::Type::kStatus, common);
    }
    for (Tap& tap : taps_) tap.report_due = true;
    common_ = common;
    statuses_left_ = true;
    reported_number_ = common.number;
    reported_at_ = now;
    asked_ = busy_ = false;
    if (retry) {
      const bool eager = now < path_.heard_at + timing::kIdleStatus && (joining || has_taps());
      retry_at_ = now + retry_interval_.next(eager ? kLongestProbe + path_.round_trip.patience() : timing::kIdleStatus);
    }
  }
  if (statuses_left_) flush_statuses(outbox);
  return statuses_left_ ? now : std::min(retry_at_, has_taps() ? next_routine() : kEndOfTime);
}

// A crowd's statuses outgrow the outbox, so they take several passes. Those that have gone move to the back, and a
// queue that drops the end of each round then drops different ones each time.
void Source::flush_statuses(Outbox& outbox) {
  for (auto tap = taps_.begin(); tap != taps_.end(); ++tap) {
    if (!tap->report_due) continue;
    if (outbox.room() <= 1) return taps_.splice(taps_.end(), taps_, taps_.begin(), tap);
    Status status = common_;
    tap->receiver.report(status);
    outbox.add_entry(Destination::of(path_.address), wire::Type::kStatus, status);
    common_.flags &= static_cast<uint16_t>(~Status::kWantsAnswer);
    tap->report_due = false;
  }
  statuses_left_ = false;
}

Instant Source::send_leaves(Outbox& outbox, Instant now) {
  const bool repeat = now >= leave_at_;
  bool cut_short = false;
  for (auto tap = leaving_.begin(); tap != leaving_.end();) {
    Inflow& inflow = tap->receiver.inflow();
    if (path_.gone) inflow.farewell_heard.store(true);
    const bool answered = inflow.farewell_heard.load();
    tap->report_due = (tap->report_due || repeat) && path_.addressed && !path_.gone;
    if (tap->report_due && outbox.room() > 1) {
      tap->report_due = false;
      Status status = node_status(now);
      status.window = has_taps() ? std::max(status.window, 1U) : 0;
      tap->receiver.report(status);
      outbox.add_entry(Destination::of(path_.address), wire::Type::kLeave, status);
    }
    cut_short |= tap->report_due;
    if (now >= tap->leave_by || (!tap->report_due && (answered || inflow.observer || !path_.addressed))) {
      Tap& done = *tap;
      tap = leaving_.erase(tap);
      done.released.set(true);
    } else {
      ++tap;
    }
  }
  if (repeat) leave_at_ = now + leave_interval_.next(10ms + path_.round_trip.patience());
  if (cut_short) return now;
  return leaving_.empty() ? kEndOfTime : std::min(leave_at_, leaving_.front().leave_by);
}

}  // namespace fanfare
