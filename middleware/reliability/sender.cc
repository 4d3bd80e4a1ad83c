#include "middleware/reliability/sender.h"

namespace fanfare {
namespace {

using wire::DataHeader;
using wire::Heartbeat;

constexpr Duration kRateBurst = 250us;  // Lets a late timer catch up with `rate_limit`.
constexpr Duration kStandbyHeartbeat = 1ms;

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
      role_(outflow, rail),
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
  if ((status.flags & wire::Status::kNeedsData) != 0) role_.on_needed(now);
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
  if (role() == Role::kStandby) role_.on_needed(now);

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
  update_role(usable, now);

  if (const Position oldest = outflow_.oldest(); oldest > oldest_) {
    // A receiver that is NAKing an expired record cannot deliver later ones. Send a heartbeat now, so that it learns
    // the new `oldest` and skips the record.
    const bool awaited = oldest > outflow_.log.retained() && now - last_nak_at_ < outflow_.settings->lifespan;
    if (awaited || (oldest > sent_ && role() == Role::kCarrying)) heartbeats_.send_now(now);
    oldest_ = oldest;
    move_to(oldest);
  }
  // The publisher may reuse only what no later step of this rail can read.
  outflow_.log.release(rail_, std::min(outflow_.log.retained(), oldest_));
  if (role() == Role::kOff) return now + (role_.is_starting() ? 1ms : 50ms);
  if (role() == Role::kStandby) follow_carrier(now);

  if (std::exchange(number_when_tended_, number_) != number_) heartbeats_.on_burst(burst_end_delay(), now);
  if (!closed_ && outflow_.log.closed()) {
    closed_ = true;
    heartbeats_.hurry(burst_end_delay(), now);
  }
  if (const bool asking = outflow_.wants_status.get(); asking != std::exchange(asking_, asking) && asking) {
    heartbeats_.hurry(burst_end_delay(), now);
  }
  if (now >= heartbeats_.due()) send_heartbeat(outbox, blocked, now);

  due = std::min(due, heartbeats_.due());
  if (repairs_.pending()) due = std::min(due, repairs_.due());
  if (has_backlog() && pacer_.allowance(number_) > 0) due = std::min(due, rate_free_at_);
  return due;
}

void Sender::update_role(bool usable, Instant now) {
  const Role before = role_.update(usable, pacer_.anyone_listens(), sent_, now);
  if (role() == before) return;
  if (role() == Role::kOff) repairs_.clear();
  if (before == Role::kOff) {
    // Other rails have carried what this one missed, or subscribers will ask for it at their own pace.
    if (!role_.is_starting() && (outflow_.reliable() || outflow_.alarms.size() > 1)) move_to(outflow_.log.head());
    heartbeats_.send_now(now);
  }
  if (before == Role::kStandby && role() == Role::kCarrying) counters_.add(Counter::kFailovers);
  shared_.role.set(role());
  heartbeats_.hurry(burst_end_delay(), now);
}

// A standby rail's heartbeats tell subscribers what they should have had by now, which is how they notice a dead rail.
void Sender::follow_carrier(Instant now) {
  const RailRole::Carried carried = role_.carried(head_);
  move_to(carried.boundary);
  if (carried.sent > carrier_sent_ || carried.sent < head_) heartbeats_.hurry(kStandbyHeartbeat, now);
  carrier_sent_ = std::max(carrier_sent_, carried.sent);
}

void Sender::send_heartbeat(Outbox& outbox, bool blocked, Instant now) {
  // A quiet rail keeps its place for a subscriber that is getting ready, which starts at the last heartbeat.
  if (role() == Role::kQuiet && !pacer_.anyone_joins()) move_to(outflow_.log.head());
  Heartbeat beat = heartbeat(now);
  if (blocked || closed_ || asking_) beat.flags |= Heartbeat::kWantsStatus;
  outbox.add_entry(Destination::of_group(outflow_.group), wire::Type::kHeartbeat, beat);
  counters_.add(Counter::kHeartbeatsSent);

  const bool awaits_statuses = closed_ || asking_ || role_.is_starting();
  const Duration longest = blocked ? 1ms : awaits_statuses ? 20ms : timing::kIdleHeartbeat;
  heartbeats_.on_sent(std::max(longest, burst_end_delay()), blocked ? 2 : 4, outflow_.group, now);
}

void Sender::answer(const Remote& to, uint32_t timestamp, Outbox& outbox, Instant now) const {
  Heartbeat beat = heartbeat(now);
  beat.flags |= Heartbeat::kAnswer;
  beat.echo = timestamp;
  outbox.add_entry(Destination::of(to.address), wire::Type::kHeartbeat, beat);
}

void Sender::say_goodbye(Outbox& outbox, Instant now) {
  if (role() == Role::kOff) return;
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
                    flag(role() == Role::kStandby, Heartbeat::kStandby) |
                    flag(outflow_.waits() && outflow_.settings->evict_after > timing::kVanish, Heartbeat::kPatient) |
                    flag(outflow_.shared_memory, Heartbeat::kSharedMemory);
  return {.channel = outflow_.channel,
          .stream = outflow_.stream,
          .origin = log.origin(),
          .oldest = oldest,
          .head = tip.head,
          .newest = tip.newest,
          .sent = role() == Role::kStandby ? std::max(sent_, carrier_sent_) : sent_,
          .age_nanoseconds = static_cast<uint64_t>(std::max(now - outflow_.born, Duration{}).count()),
          .number = number_,
          .flags = static_cast<uint16_t>(flags),
          .capacity_log2 = static_cast<uint8_t>(std::countr_zero(log.capacity())),
          .capabilities = wire::kCapabilities};
}

}  // namespace fanfare
