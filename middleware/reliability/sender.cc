#include "middleware/reliability/sender.h"

namespace fanfare {
namespace {

using wire::DataHeader;
using wire::Heartbeat;

constexpr Duration kRateBurst = 250us;            // Lets a late timer catch up with `rate_limit`.
constexpr uint64_t kReceiveQueueBytes = 4 << 20;  // The default `socket_buffer`.
constexpr Duration kStandbyHeartbeat = 1ms;
constexpr Duration kDependence = 1s;  // How long one status or NAK keeps a standby rail carrying.

Pacer::Pace pace_of(const Outflow& outflow) {
  if (!outflow.reliable()) return Pacer::Pace::kNone;
  return outflow.waits() ? Pacer::Pace::kSlowest : Pacer::Pace::kFastest;
}

}  // namespace

// With several rails, a silent node may mean a dead return path, and waiting for it counts against the failover.
Sender::Sender(Outflow& outflow, size_t rail, Counters& counters)
    : outflow_(outflow),
      shared_(outflow.rails[rail]),
      rail_(rail),
      counters_(counters),
      rate_limit_(outflow.settings->rate_limit.value_or(0)),
      head_(outflow.log.origin().position),
      sent_(head_),
      boundary_(head_),
      record_end_(head_),
      oldest_(head_),
      carrier_sent_(head_),
      pacer_(pace_of(outflow), outflow.alarms.size() > 1 ? 4ms : 10ms, outflow.tables.subscribers_per_stream),
      repairs_(outflow.settings->repair_budget, counters) {
  move_to(head_);
}

void Sender::on_status(const Remote& from, const wire::Status& status, Outbox& outbox, Instant now) {
  counters_.add(Counter::kStatusesReceived);
  pacer_.on_status(from.node, status, number_, now);
  if ((status.flags & wire::Status::kNeedsData) != 0) needed_until_ = now + kDependence;
  if ((status.flags & wire::Status::kWantsAnswer) != 0) answer(from, status.timestamp, outbox, now);
}

void Sender::on_leave(const Remote& from, const wire::Status& status) {
  if (status.window == 0) pacer_.remove(from.node);
}

void Sender::on_nak(const Remote& from, const wire::Nak& nak, wire::Entries<Range> ranges, Outbox& outbox,
                    Instant now) {
  counters_.add(Counter::kNaksReceived);
  if (!outflow_.reliable()) return;
  last_nak_at_ = now;
  if (role_ == Role::kStandby) needed_until_ = now + kDependence;

  Listener* listener = pacer_.find(from.node);
  const Position head = outflow_.log.head();
  bool too_late = false;
  for (size_t i = 0; i < ranges.size(); ++i) {
    const Range range = ranges[i];
    too_late |= range.begin < oldest_;
    repairs_.request(from, listener, nak, {std::max(range.begin, oldest_), std::min(range.end, head)}, now);
  }
  if (too_late) {
    counters_.add(Counter::kNaksTooLate);
    answer(from, nak.timestamp, outbox, now);
  }
}

void Sender::on_roll_call(Instant now) {
  heartbeat_due_ = std::min(heartbeat_due_, std::max(now, last_heartbeat_at_ + 1ms));
}

size_t Sender::send_burst(Outbox& outbox, size_t budget, Instant now) {
  size_t packets = 0;
  if (repairs_.pending()) [[unlikely]] {
    const bool data_waits = has_backlog() && pacer_.allowance(number_) > 0;
    packets = send_repairs(outbox, data_waits ? (budget + 1) / 2 : budget, now);
  }
  if (has_backlog()) packets += send_new_data(outbox, std::min(budget - packets, pacer_.allowance(number_)), now);
  return packets;
}

// A repair is any range of bytes: the receiver finds the records in it from the boundary before its gap.
size_t Sender::send_repairs(Outbox& outbox, size_t budget, Instant now) {
  size_t packets = 0;
  for (; packets < budget; ++packets) {
    const auto repair = repairs_.next(outbox.data_bytes_per_packet(), oldest_, number_ + 1, now);
    if (!repair) break;
    const bool unicast = repair->peer != nullptr;
    const auto flags = static_cast<uint8_t>(DataHeader::kRepair | (unicast ? DataHeader::kUnicast : 0));
    outbox.add_data({repair->peer, outflow_.group},
                    {.prefix = {.flags = flags},
                     .number = unicast ? repair->echo : ++number_,
                     .channel = outflow_.channel,
                     .stream = outflow_.stream,
                     .position = repair->range.begin},
                    {outflow_.log.at(repair->range.begin), repair->range.size()});
    counters_.add(unicast ? Counter::kUnicastRepairs : Counter::kMulticastRepairs);
    counters_.add(Counter::kRepairBytesSent, repair->range.size());
  }
  return packets;
}

size_t Sender::send_new_data(Outbox& outbox, size_t budget, Instant now) {
  const Position first = sent_;
  size_t packets = 0;
  for (; packets < budget && sent_ != head_ && rate_free_at_ <= now; ++packets) {
    const uint8_t flags = sent_ == boundary_ ? DataHeader::kStartsRecord : 0;
    const Position end = end_of_packet(outbox.data_bytes_per_packet());
    if (rate_limit_ != 0) {
      rate_free_at_ = std::max(rate_free_at_, now - kRateBurst) + time_for(end - sent_, rate_limit_);
    }
    send_up_to(end, flags, outbox);
    if (end >= record_end_) boundary_ = end;
  }
  counters_.add(Counter::kDataPacketsSent, packets);
  counters_.add(Counter::kDataBytesSent, sent_ - first);
  return packets;
}

// A packet holds whole records, or a part of one that is larger than a packet.
Position Sender::end_of_packet(size_t room) {
  const Position limit = sent_ + room;
  if (sent_ != boundary_) return std::min(limit, record_end_);
  if (head_ <= limit) return head_;
  const std::byte* records = outflow_.log.at(sent_);
  uint64_t whole = 0;
  uint64_t next = 0;
  while ((next = whole + wire::align8(wire::load<uint32_t>(records + whole))) <= room) whole = next;
  if (whole != 0) return sent_ + whole;
  record_end_ = sent_ + next;
  return limit;
}

// Passes over data, which receivers may still ask for.
void Sender::move_to(Position boundary) {
  if (boundary < sent_) return;
  sent_ = boundary_ = record_end_ = boundary;
  head_ = std::max(head_, boundary);
  share_progress();
}

Instant Sender::tend(Outbox& outbox, bool usable, Instant now) {
  const bool blocked = has_backlog() && pacer_.allowance(number_) == 0;
  if (blocked && !blocked_) counters_.add(Counter::kPacingStalls);
  blocked_ = blocked;
  Instant due = pacer_.tend(number_, blocked, now);
  take_role(usable, now);

  if (const Position oldest = outflow_.oldest(); oldest > oldest_) {
    // Whoever still waits for an expired frame holds the next one back until told.
    const bool awaited = oldest > outflow_.log.retained() && now - last_nak_at_ < outflow_.settings->lifespan;
    if (awaited || (oldest > sent_ && role_ == Role::kCarrying)) heartbeat_due_ = now;
    oldest_ = oldest;
    move_to(oldest);
  }
  // The publisher may reuse only what no later step of this rail can read.
  outflow_.log.release(rail_, std::min(outflow_.log.retained(), oldest_));
  if (role_ == Role::kOff) return now + (starting_ ? 1ms : 50ms);
  if (role_ == Role::kStandby) follow_carrier(now);

  // A heartbeat follows each burst, so that losing its last packet costs a few round trips.
  if (std::exchange(number_when_tended_, number_) != number_ && heartbeat_due_ > now) {
    heartbeat_due_ = last_heartbeat_at_ + timing::kBusyInterval;
    hurry_heartbeats(burst_end_delay(), now);
  }
  if (!closed_ && outflow_.log.closed()) {
    closed_ = true;
    hurry_heartbeats(burst_end_delay(), now);
  }
  if (const bool asking = outflow_.wants_status.get(); asking != std::exchange(asking_, asking) && asking) {
    hurry_heartbeats(burst_end_delay(), now);
  }
  if (now >= heartbeat_due_) send_heartbeat(outbox, blocked, now);

  due = std::min(due, heartbeat_due_);
  if (repairs_.pending()) due = std::min(due, repairs_.due());
  if (has_backlog() && pacer_.allowance(number_) > 0) due = std::min(due, rate_free_at_);
  return due;
}

void Sender::take_role(bool usable, Instant now) {
  if (starting_) starting_ = now < outflow_.start_ends();
  Role role = Role::kCarrying;
  if (!usable) {
    role = Role::kOff;
  } else if (outflow_.shared_memory && !starting_ && !pacer_.anyone_listens() && may_fall_quiet()) {
    role = Role::kQuiet;
  } else if (!outflow_.mirrored && now >= needed_until_ && !stands_in(now)) {
    role = Role::kStandby;
  }
  if (role == Role::kOff && shared_.steady_at.update(kEndOfTime)) outflow_.nudge_from(0);
  if (role == role_) return;

  if (role == Role::kOff) repairs_.clear();
  if (role_ == Role::kOff) {
    const bool first_time = shared_.on_air_at.get() == kEndOfTime;
    if (first_time) shared_.on_air_at.set(now);
    shared_.steady_at.set(first_time && starting_ ? now : now + timing::kHoldDown);
    // Other rails have carried what it missed, or subscribers will ask for it at their own pace.
    if (!starting_ && (outflow_.reliable() || outflow_.alarms.size() > 1)) move_to(outflow_.log.head());
    heartbeat_due_ = now;
  }
  if (role_ == Role::kStandby && role == Role::kCarrying) counters_.add(Counter::kFailovers);
  role_ = role;
  shared_.role.set(role);
  hurry_heartbeats(burst_end_delay(), now);
}

// A subscriber whose process is paused finds a short stream in its receive queue afterwards, provided that it was sent.
// So only a local reader, for whose sake the rail falls quiet, ends that before a receive queue's worth.
bool Sender::may_fall_quiet() const {
  const Log& log = outflow_.log;
  if (outflow_.awaited.get() && role_ != Role::kQuiet) return false;
  return outflow_.local_seats.get() != 0 ||
         sent_ - log.origin().position >= std::min(log.capacity(), kReceiveQueueBytes);
}

// Whether this is the first steady rail, counting from the stream's home.
bool Sender::stands_in(Instant now) const {
  for (size_t rail = outflow_.home_rail; rail != rail_; rail = (rail + 1) % outflow_.alarms.size()) {
    if (outflow_.rails[rail].steady_at.get() <= now) return false;
  }
  return true;
}

// A standby rail tells subscribers what they should have had by now, which is how they notice a dead rail.
void Sender::follow_carrier(Instant now) {
  Position boundary = 0;
  Position sent = 0;
  bool carried = starting_;
  for (const Outflow::RailState& rail : outflow_.rail_states()) {
    if (rail.role.get() != Role::kCarrying) continue;
    carried = true;
    boundary = std::max(boundary, rail.boundary.get());
    sent = std::max(sent, rail.sent.get());
  }
  if (!carried) boundary = sent = head_;
  move_to(boundary);
  if (sent > carrier_sent_ || sent < head_) hurry_heartbeats(kStandbyHeartbeat, now);
  carrier_sent_ = std::max(carrier_sent_, sent);
}

void Sender::hurry_heartbeats(Duration first, Instant now) {
  heartbeat_due_ = std::min(heartbeat_due_, now + first);
  heartbeat_interval_.restart(2 * first);
}

void Sender::send_heartbeat(Outbox& outbox, bool blocked, Instant now) {
  // A quiet rail keeps its place for a subscriber that is getting ready, which starts at the last heartbeat.
  if (role_ == Role::kQuiet && !pacer_.anyone_joins()) move_to(outflow_.log.head());
  Heartbeat beat = heartbeat(now);
  if (blocked || closed_ || asking_) beat.flags |= Heartbeat::kWantsStatus;
  outbox.add_entry(Destination::of_group(outflow_.group), wire::Type::kHeartbeat, beat);
  counters_.add(Counter::kHeartbeatsSent);
  last_heartbeat_at_ = now;

  const Duration eager = blocked ? 1ms : closed_ || asking_ || starting_ ? 20ms : timing::kIdleHeartbeat;
  const Duration interval = heartbeat_interval_.next(std::max(eager, burst_end_delay()), blocked ? 2 : 4);
  heartbeat_due_ = interval < timing::kIdleHeartbeat ? now + interval : idle_tick(now, outflow_.group);
}

void Sender::answer(const Remote& to, uint32_t timestamp, Outbox& outbox, Instant now) const {
  Heartbeat beat = heartbeat(now);
  beat.flags |= Heartbeat::kAnswer;
  beat.echo = timestamp;
  outbox.add_entry(Destination::of(to.address), wire::Type::kHeartbeat, beat);
}

void Sender::say_goodbye(Outbox& outbox, Instant now) {
  if (role_ == Role::kOff) return;
  Heartbeat beat = heartbeat(now);
  beat.flags |= Heartbeat::kGone;
  outbox.add_entry(Destination::of_group(outflow_.group), wire::Type::kHeartbeat, beat);
}

Heartbeat Sender::heartbeat(Instant now) const {
  const Log& log = outflow_.log;
  const bool closed = log.closed();
  const Mark oldest = log.mark_at(oldest_);
  const Log::Tip tip = log.tip();
  const auto flag = [](bool condition, Heartbeat::Flag bit) { return condition ? bit : 0; };
  const int flags = flag(closed, Heartbeat::kClosed) | flag(!outflow_.reliable(), Heartbeat::kBestEffort) |
                    flag(oldest_ > log.retained(), Heartbeat::kExpired) |
                    flag(role_ == Role::kStandby, Heartbeat::kStandby) |
                    flag(outflow_.waits() && outflow_.settings->evict_after > timing::kVanish, Heartbeat::kPatient) |
                    flag(outflow_.shared_memory, Heartbeat::kSharedMemory);
  return {.channel = outflow_.channel,
          .stream = outflow_.stream,
          .origin = log.origin(),
          .oldest = oldest,
          .head = tip.head,
          .newest = tip.newest,
          .sent = role_ == Role::kStandby ? std::max(sent_, carrier_sent_) : sent_,
          .age_nanoseconds = static_cast<uint64_t>(std::max(now - outflow_.born, Duration{}).count()),
          .number = number_,
          .flags = static_cast<uint16_t>(flags),
          .capacity_log2 = static_cast<uint8_t>(std::countr_zero(log.capacity())),
          .capabilities = wire::kCapabilities};
}

}  // namespace fanfare
