#include "middleware/reliability/source.h"

namespace fanfare {
namespace {

using wire::Heartbeat;

constexpr Duration kDormancyRetry = 100ms;

}  // namespace

Source::Source(uint64_t stream, uint64_t channel, Instant now)
    : stream_(stream), channel_(channel), admission_(stream) {
  path_.heard_at = now;
}

void Source::reconsider(const Interest& interest, Instant now) {
  admission_.reconsider(interest, path_.gone, now);
  statuses_.repeat_until_answered(path_, now);
}

// If nobody here follows the stream by the rails, a LEAVE for the whole node undoes the probes.
void Source::on_decision(uint64_t generation, bool refused, Outbox& outbox, Instant now) {
  if (!admission_.on_decision(generation, refused) || !unused()) return;
  statuses_.stop_repeating();
  wire::Status done = facts().node_status(now);
  done.window = 0;
  if (path_.addressed) outbox.add_entry(Destination::of(path_.address), wire::Type::kLeave, done);
}

void Source::attach(Tap& tap) {
  leaves_.cancel(tap.receiver.inflow().subscriber);
  taps_.push_back(tap);
  dormancy_noted_ = false;
}

void Source::finish_attaching(Tap& tap, Instant now) {
  if (const Heartbeat* beat = admission_.heartbeat()) tap.receiver.on_heartbeat(*beat, now);
  if (last_multicast_beat_.stream == stream_) tap.receiver.on_heartbeat(last_multicast_beat_, now);
  statuses_.on_attach(path_, now);
}

void Source::detach(Tap& tap, bool say_so, Instant now) {
  taps_.erase(Taps::s_iterator_to(tap));
  admission_.on_detach(tap.receiver.inflow().consumed.get());
  if (!has_taps() && !undecided()) statuses_.stop_repeating();
  say_so ? leaves_.add(tap, path_, now) : tap.released.set(true);
}

void Source::learn_address(const PeerAddress& from, uint32_t number) {
  if (!path_.addressed) statuses_.start_from(path_.number = number);
  path_.address = from;
  path_.addressed = true;
}

// For the first packet after each status, and for all while the stream is undecided.
void Source::on_noteworthy_data(wire::DataPacket packet, const PeerAddress& from) {
  if (!packet.has(wire::DataHeader::kUnicast)) learn_address(from, packet.number());
  statuses_.on_data();
  admission_.on_data(packet);
}

void Source::on_heartbeat(const Heartbeat& beat, const Remote& from, Instant now) {
  learn_address(from.address, beat.number);
  path_.heard_at = now;
  path_.gone |= (beat.flags & Heartbeat::kGone) != 0;
  if ((beat.flags & Heartbeat::kWantsStatus) != 0) statuses_.on_status_wanted();
  if ((beat.flags & Heartbeat::kAnswer) != 0) {
    path_.round_trip.on_echo(beat.echo, now);
    if (!undecided()) statuses_.on_answer(beat.echo);
  } else {
    // A heartbeat that was overtaken must not hide the close from a tap that is attached later.
    const bool overtaken = (beat.flags & Heartbeat::kClosed) < (last_multicast_beat_.flags & Heartbeat::kClosed);
    if (!overtaken) last_multicast_beat_ = beat;
    if (wire::distance(path_.number, beat.number) > 0) path_.number = beat.number;
  }
  admission_.on_heartbeat(beat, from.node, now);
  for (Tap& tap : taps_) {
    tap.receiver.on_heartbeat(beat, now);
    tap.receiver.on_fresh_head(beat.head.position);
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
  if (undecided()) due = std::min(due, admission_.seek_decision(path_, notes, now));
  if (!leaves_.empty()) due = std::min(due, leaves_.tend(facts(), outbox, now));
  const bool reachable = path_.addressed && !path_.gone;
  if (reachable && (has_taps() || undecided())) due = std::min(due, statuses_.tend(facts(), outbox, now));
  return due;
}

// After the receivers have marked their windows, which the control thread looks at when it reads the note.
Instant Source::watch_dormancy(Notes& notes, Instant now) {
  dormancy_noted_ = path_.dormant && (dormancy_noted_ || notes.post(Dormancy{stream_}, false));
  if (!path_.dormant) return path_.heard_at + dormant_after_;
  return dormancy_noted_ ? kEndOfTime : now + kDormancyRetry;
}

}  // namespace fanfare
