#include "middleware/reliability/remote_stream.h"

namespace fanfare {
namespace {

using wire::Heartbeat;

constexpr Duration kDormancyRetry = 100ms;

}  // namespace

RemoteStream::RemoteStream(uint64_t stream, uint64_t channel, Instant now)
    : stream_(stream), channel_(channel), admission_(stream) {
  path_.heard_at = now;
}

void RemoteStream::reconsider(const Interest& interest, Instant now) {
  admission_.reconsider(interest, path_.gone, now);
  statuses_.repeat_until_answered(path_, now);
}

// If no subscriber here receives the stream on the rails, a LEAVE for the whole node undoes the probes.
void RemoteStream::on_decision(uint64_t generation, bool refused, Outbox& outbox, Instant now) {
  if (!admission_.on_decision(generation, refused) || !unused()) return;
  statuses_.stop_repeating();
  wire::StatusMessage done = facts().node_status(now);
  done.window = 0;
  if (path_.addressed) outbox.add_entry(Destination::of(path_.address), wire::Type::kLeave, done);
}

void RemoteStream::attach(ReceiverLink& link) {
  leaves_.cancel(link.receiver.recv_stream().subscriber);
  links_.push_back(link);
  dormancy_reported_ = false;
}

void RemoteStream::finish_attaching(ReceiverLink& link, Instant now) {
  if (const Heartbeat* beat = admission_.heartbeat()) link.receiver.on_heartbeat(*beat, now);
  if (last_multicast_beat_.stream == stream_) link.receiver.on_heartbeat(last_multicast_beat_, now);
  statuses_.on_attach(path_, now);
}

void RemoteStream::detach(ReceiverLink& link, bool send_leave, Instant now) {
  links_.erase(ReceiverLinks::s_iterator_to(link));
  admission_.on_detach(link.receiver.recv_stream().consumed.get());
  if (!has_links() && !undecided()) statuses_.stop_repeating();
  send_leave ? leaves_.add(link, path_, now) : link.released.set(true);
}

void RemoteStream::learn_address(const PeerAddress& from, uint32_t number) {
  if (!path_.addressed) statuses_.start_from(path_.number = number);
  path_.address = from;
  path_.addressed = true;
}

// For the first packet after each status, and for all while the stream is undecided.
void RemoteStream::on_data_slow_path(wire::DataPacket packet, const PeerAddress& from) {
  if (!packet.has(wire::DataHeader::kUnicast)) learn_address(from, packet.number());
  statuses_.on_data();
  admission_.on_data(packet);
}

void RemoteStream::on_heartbeat(const Heartbeat& beat, const Remote& from, Instant now) {
  learn_address(from.address, beat.number);
  path_.heard_at = now;
  path_.gone |= (beat.flags & Heartbeat::kGone) != 0;
  if ((beat.flags & Heartbeat::kWantsStatus) != 0) statuses_.on_status_wanted();
  if ((beat.flags & Heartbeat::kAnswer) != 0) {
    path_.round_trip.on_echo(beat.echo, now);
    if (!undecided()) statuses_.on_answer(beat.echo);
  } else {
    // A heartbeat that was overtaken must not hide the close from a link that is attached later.
    const bool overtaken = (beat.flags & Heartbeat::kClosed) < (last_multicast_beat_.flags & Heartbeat::kClosed);
    if (!overtaken) last_multicast_beat_ = beat;
    if (wire::distance(path_.number, beat.number) > 0) path_.number = beat.number;
  }
  admission_.on_heartbeat(beat, from.node, now);
  for (ReceiverLink& link : links_) {
    link.receiver.on_heartbeat(beat, now);
    link.receiver.on_fresh_head(beat.head.position);
  }
}

void RemoteStream::on_own_drops() {
  for (ReceiverLink& link : links_) link.receiver.on_own_drops();
}

void RemoteStream::abandon(Instant now) {
  if (now >= path_.heard_at + dormant_after_) path_.heard_at = std::min(path_.heard_at, now - timing::kVanish);
}

Instant RemoteStream::on_timer(Outbox& outbox, RailEventQueue& rail_events, Instant now) {
  Instant due = has_links() ? kEndOfTime : std::max(forget_at(), now + 1ms);
  const bool dormant = now >= path_.heard_at + dormant_after_;
  if (std::exchange(path_.dormant, dormant) && !dormant) dormant_after_ = std::min(2 * dormant_after_, timing::kVanish);
  for (ReceiverLink& link : links_) due = std::min(due, link.receiver.on_timer(path_, outbox, now));
  if (has_links()) due = std::min(due, watch_dormancy(rail_events, now));
  if (undecided()) due = std::min(due, admission_.seek_decision(path_, rail_events, now));
  if (!leaves_.empty()) due = std::min(due, leaves_.on_timer(facts(), outbox, now));
  const bool reachable = path_.addressed && !path_.gone;
  if (reachable && (has_links() || undecided())) due = std::min(due, statuses_.on_timer(facts(), outbox, now));
  return due;
}

// Call after the receivers have marked their windows: the control thread checks the marks when it reads the event.
Instant RemoteStream::watch_dormancy(RailEventQueue& rail_events, Instant now) {
  dormancy_reported_ = path_.dormant && (dormancy_reported_ || rail_events.post(Dormancy{stream_}, false));
  if (!path_.dormant) return path_.heard_at + dormant_after_;
  return dormancy_reported_ ? kEndOfTime : now + kDormancyRetry;
}

}  // namespace fanfare
