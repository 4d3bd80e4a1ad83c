#include "middleware/reliability/receiver.h"

namespace fanfare {
namespace {

using wire::Heartbeat;
using wire::Status;

// At heavy loss most attempts fail, in one direction or the other, although the round trip is as short as ever.
constexpr uint32_t kAsksPerDoubling = 4;

constexpr Duration kLongestRetry = 100ms;
constexpr Duration kReorderWait = 200us;  // Before a gap that nobody will repair becomes a loss.
constexpr Duration kLastPackets = 20ms;   // That may still follow a publisher's goodbye, by a slower way.
constexpr Duration kLongestWatch = 5ms;

// Collects ranges and sends them as NAKs.
class NakWriter {
 public:
  NakWriter(const Path& path, uint64_t stream, Outbox& outbox, Instant now)
      : to_(path.address),
        outbox_(outbox),
        limit_(std::min(body_.ranges.size(), (outbox.body_bytes_per_packet() - sizeof(wire::Nak)) / sizeof(Range))) {
    body_.nak = {.stream = stream, .number = path.number, .timestamp = RoundTrip::timestamp(now)};
  }

  bool has_room() const { return outbox_.room() > 1; }

  void add(Range range) {
    if (count_ > 0 && body_.ranges[count_ - 1].end == range.begin) {
      body_.ranges[count_ - 1].end = range.end;
      return;
    }
    if (count_ == limit_) flush();
    body_.ranges[count_++] = range;
  }

  // Returns how many packets it has sent in all.
  uint32_t flush() {
    if (count_ == 0) return packets_;
    const Bytes body = std::as_bytes(std::span{&body_, 1});
    outbox_.add_control(Destination::of(to_), wire::Type::kNak, body.first(sizeof(wire::Nak) + count_ * sizeof(Range)));
    count_ = 0;
    return ++packets_;
  }

 private:
  struct {
    wire::Nak nak;
    std::array<Range, 60> ranges;
  } body_;
  const PeerAddress& to_;
  Outbox& outbox_;
  size_t limit_;
  size_t count_ = 0;
  uint32_t packets_ = 0;
};

}  // namespace

Receiver::Receiver(Inflow& inflow, size_t rail, Counters& counters)
    : inflow_(inflow),
      lane_(*inflow.lanes[rail]),
      counters_(counters),
      several_rails_(inflow.lanes.size() > 1),
      attention_at_(inflow.start.position),
      assembler_(inflow, lane_, counters),
      choice_(inflow, lane_) {}

void Receiver::on_repair(Position end, Instant now) {
  counters_.add(Counter::kRepairsReceived);
  last_repair_end_ = end;
  last_repair_at_ = now;
}

void Receiver::share_progress(wire::DataPacket packet, Instant now) {
  if (packet.range().begin > lane_.seen.get()) choice_.on_missed_data(now);
  if (lane_.started_at.get() == Lane::kOpen) lane_.started_at.update(lane_.window.newest());
  lane_.filled.set(assembler_.filled());
  lane_.seen.set(assembler_.seen());
  if (!packet.has(wire::DataHeader::kRepair)) choice_.on_data(now);
}

void Receiver::on_heartbeat(const Heartbeat& beat, Instant now) {
  const auto has = [&](Heartbeat::Flag flag) { return (beat.flags & flag) != 0; };
  best_effort_ = has(Heartbeat::kBestEffort);
  patient_ = has(Heartbeat::kPatient);
  if (beat.oldest.position >= oldest_.position) {
    oldest_ = beat.oldest;
    expired_ = has(Heartbeat::kExpired);
  }
  if (has(Heartbeat::kClosed)) {
    end_ = beat.head;
    if (lane_.end.update(end_.position)) inflow_.bell->ring();
  }
  // An answer comes by unicast and can overtake data, so it says nothing of what should have arrived.
  if (has(Heartbeat::kAnswer)) return choice_.on_answer(now);
  if (beat.sent > assembler_.seen()) choice_.on_missed_data(now);
  choice_.on_heartbeat(has(Heartbeat::kStandby), now);
  assembler_.expect(beat.sent, now, has(Heartbeat::kStandby));
  if (beat.sent == beat.head.position) assembler_.note_landmark(beat.head);
  if (beat.newest < beat.sent) assembler_.note_newest({beat.newest, beat.head.sequence - 1});
}

void Receiver::on_fresh_head(Position head) {
  if (assembler_.filled() >= head && lane_.in_step.update(true)) inflow_.bell->ring();
}

Instant Receiver::tend(const Path& path, Outbox& outbox, Instant now) {
  assembler_.catch_up(now);
  Instant due = kEndOfTime;
  if (several_rails_) {
    const Range missing{assembler_.filled(), std::min(assembler_.seen(), assembler_.refresh_limit())};
    due = choice_.tend(missing, path.round_trip.mean(), now);
  }
  lane_.seen.update(assembler_.seen());
  lane_.dormant.update(path.dormant);
  lane_.attached.update(true);
  if (path.overrun && !assembler_.gaps().empty()) assembler_.blame_subscriber();
  lane_.overflowed.update(assembler_.overflowed());
  if (!assembler_.gaps().empty()) {
    share_newest(path);
    give_up_before(oldest_, expired_ ? LossCause::kExpired : LossCause::kNetwork, now);
    if (!lane_.silent.get() || now < path.heard_at + kLastPackets) {
      due = std::min(due, is_repairable() ? ask_for_repairs(path, outbox, now) : abandon_gaps(path, now));
    }
  }
  due = std::min({due, watch_silence(path, now), verdict_.tend(now), watch_subscriber(now)});
  lane_.filled.update(assembler_.filled());
  return std::exchange(waits_for_other_rail_, false) ? std::min(due, now + kReorderWait) : due;
}

// Asks for no more than the receive queue holds, and never for what the window has no room for.
Instant Receiver::ask_for_repairs(const Path& path, Outbox& outbox, Instant now) {
  if (!path.addressed) return kEndOfTime;
  Gaps& gaps = assembler_.gaps();
  const Position limit = assembler_.refresh_limit();
  const uint64_t packet_bytes = outbox.data_bytes_per_packet();
  const Duration patience = path.round_trip.patience();
  NakWriter naks{path, inflow_.stream, outbox, now};
  uint64_t packets = path.window;
  Instant due = kEndOfTime;

  for (size_t i = 0; i < gaps.size() && gaps[i].range.begin < limit && packets > 0; ++i) {
    if (gaps[i].range.end <= oldest_.position) continue;
    Instant ask_at = now;
    if (gaps[i].asks > 0) {
      // Repairs come in order, so while earlier ones are arriving this one is not late.
      const bool queued = gaps[i].range.begin >= last_repair_end_;
      const Duration wait =
          std::min(patience * (1 << std::min(gaps[i].asks / kAsksPerDoubling, 16U)), kLongestRetry + 2 * patience);
      ask_at = std::max(gaps[i].asked_at, queued ? last_repair_at_ : kLongAgo) + wait;
    } else if (!choice_.may_repair(gaps[i], now)) {
      if (several_rails_ && lane_.carried_at.get() != kLongAgo) due = std::min(due, now + timing::kShortest);
      break;
    } else if (packets < path.window / 4 && gaps[i].range.size() > packets * packet_bytes) {
      break;  // A long gap is asked for in a few large parts, not one for each repair that arrives.
    }

    if (ask_at <= now) {
      if (!naks.has_room()) {
        due = now;
        break;
      }
      Range range{gaps[i].range.begin,
                  std::min({gaps[i].range.end, limit, gaps[i].range.begin + packets * packet_bytes})};
      if (range.end < gaps[i].range.end) gaps.split(i, range.end);
      if (gaps[i].asks > 0) counters_.add(Counter::kNakRetries);
      gaps[i].asked_at = now;
      ++gaps[i].asks;
      naks.add(range);
      ask_at = now + patience;
    }
    due = std::min(due, ask_at);
    packets -= std::min(packets, (gaps[i].range.size() + packet_bytes - 1) / packet_bytes);
  }
  if (const uint32_t sent = naks.flush(); sent > 0) {
    counters_.add(Counter::kNaksSent, sent);
    lane_.naks.set(lane_.naks.get() + sent);
  }
  return due;
}

// Without repairs, a gap is a loss as soon as it cannot be mere reordering or skew.
Instant Receiver::abandon_gaps(const Path& path, Instant now) {
  Gaps& gaps = assembler_.gaps();
  while (!gaps.empty()) {
    const Instant give_up_at = gaps.front().noticed_at + kReorderWait + path.round_trip.mean() / 2;
    if (now < give_up_at) return give_up_at;
    if (!choice_.may_repair(gaps.front(), now)) return now + kReorderWait;
    const Mark resume = assembler_.resume_point();
    if (resume.sequence == 0 || !give_up(resume, LossCause::kNetwork, now)) break;
  }
  return kEndOfTime;
}

// Whole records that lie between the gaps are still delivered.
void Receiver::give_up_before(Mark bound, LossCause cause, Instant now) {
  while (!assembler_.gaps().empty() && assembler_.filled() < bound.position) {
    const Mark held = assembler_.gaps().resume();
    if (!give_up(held.sequence != 0 && held.position < bound.position ? held : bound, cause, now)) return;
  }
}

bool Receiver::give_up(Mark to, LossCause cause, Instant now) {
  waits_for_other_rail_ = !choice_.may_give_up(assembler_.gaps().front(), to.position, now);
  if (waits_for_other_rail_) return false;
  // For a subscriber that is a window behind, the answer would be stale before it could use it.
  const Position consumed = inflow_.consumed.get();
  const bool useful =
      consumed >= inflow_.frontier() || to.position + lane_.window.capacity() / 4 <= assembler_.refresh_limit();
  if (!useful && !lane_.silent.get()) return false;
  const bool started = inflow_.has_started();
  if (!assembler_.can_give_up(to)) return false;
  verdict_.on_giving_up({assembler_.base(), to.position}, started, now);
  assembler_.give_up(
      to, assembler_.overflowed() || inflow_.any_lane(&Lane::overflowed) ? LossCause::kSlowSubscriber : cause, started,
      now);
  return true;
}

// A subscriber that has fallen behind can jump to a record that the window lacks, while it can still be fetched.
void Receiver::share_newest(const Path& path) {
  const bool fetchable =
      is_repairable() && !path.gone && !path.dormant && assembler_.newest().position >= oldest_.position;
  const Mark newest = fetchable && assembler_.overflowed() ? assembler_.newest() : Mark{};
  if (std::exchange(shared_beyond_, newest.sequence) != newest.sequence) lane_.beyond.set(newest);
}

Instant Receiver::watch_silence(const Path& path, Instant now) {
  const Instant silent_at = path.heard_at + (path.gone ? kLastPackets : timing::kVanish);
  lane_.silent.update(now >= silent_at);
  if (now < silent_at) {
    lane_.given_up.update(false);
    return silent_at;
  }
  if (!path.gone && !choice_.all_rails_silent()) {
    lane_.given_up.update(false);
    return now + timing::kBusyInterval;
  }

  // A patient publisher may yet come back with the repairs, so for it the unknown tail starts at the first gap.
  const LossCause cause = is_repairable() ? LossCause::kPublisherGone : LossCause::kNetwork;
  bool settled = assembler_.filled() >= oldest_.position || assembler_.gaps().empty();
  if (path.gone || !patient_) {
    if (end_.sequence != 0) assembler_.expect(end_.position, now);
    assembler_.catch_up(now);
    while (assembler_.gaps().resume().sequence != 0 && give_up(assembler_.gaps().resume(), cause, now)) {
    }
    give_up_before(end_, cause, now);
    settled &= assembler_.gaps().resume().sequence == 0 && assembler_.filled() >= end_.position;
  }
  if (settled && lane_.given_up.update(true)) inflow_.bell->ring();
  return now + timing::kBusyInterval;
}

// Nothing announces the subscriber's progress, so it is polled while the publisher or a gap waits for it.
Instant Receiver::watch_subscriber(Instant now) {
  const uint64_t step = lane_.window.capacity() / 8;
  const Position consumed = inflow_.consumed.get();
  const Position frontier = inflow_.frontier();
  attention_at_ = std::max(assembler_.seen(), frontier) + step / 2;
  const bool awaited = frontier >= std::max(reported_.consumed, inflow_.start.position) + step;
  if (!awaited && assembler_.is_whole()) {
    watch_interval_.restart(timing::kShortest);
    return kEndOfTime;
  }
  if (consumed >= frontier && assembler_.seen() <= assembler_.refresh_limit() && !assembler_.gaps().empty()) {
    return kEndOfTime;
  }
  if (std::exchange(watched_consumed_, consumed) != consumed) watch_interval_.restart(timing::kShortest);
  return now + watch_interval_.next(kLongestWatch);
}

uint16_t Receiver::flags() const {
  return static_cast<uint16_t>((inflow_.has_lost() ? Status::kLost : 0) |
                               (choice_.depended_on() ? Status::kNeedsData : 0) |
                               (end_.sequence != 0 ? Status::kSawClose : 0));
}

bool Receiver::has_urgent_news() const {
  if (inflow_.observer) return false;
  const bool finished =
      end_.sequence != 0 && reported_.received < end_.position && verdict_.received() >= end_.position;
  return finished || flags() != reported_.flags ||
         inflow_.consumed.get() >= reported_.consumed + lane_.window.capacity() / 8;
}

bool Receiver::has_news() const {
  if (inflow_.observer) return false;
  return reported_.consumed < std::max(assembler_.seen(), inflow_.frontier()) || choice_.any_rail_depended_on();
}

void Receiver::report(Status& status) {
  // The flags are read last, so that no status shows a loss as received without showing the loss.
  reported_.consumed = inflow_.consumed.get();
  reported_.received = verdict_.received();
  reported_.flags = flags();
  if (inflow_.observer) return;
  status.subscriber = inflow_.subscriber;
  status.consumed = reported_.consumed;
  status.received = reported_.received;
  status.flags |= reported_.flags;
  for (const auto& lane : inflow_.lanes) status.naks += lane->naks.get();
}

}  // namespace fanfare
