#include "middleware/rail/receive_side.h"

#include "middleware/sync/check.h"

namespace fanfare {
namespace {

constexpr Duration kActivityPeriod = 10ms;
constexpr uint32_t kSmallestWindow = 8;
constexpr size_t kTimersPerPass = 32;

// Beside those that are followed, a rail hears streams that are new, refused, over, or read through shared memory.
constexpr size_t kSourcesPerStream = 2;

// A stream that is first heard this soon after an overrun may have lost its first packets in it.
constexpr Duration kAfterOverrun = 1s;

}  // namespace

ReceiveSide::ReceiveSide(Transport& transport, Egress& egress, Notes& notes, Counters& counters,
                         const Placement& placement, const TableSizes& tables)
    : timers_(kSourcesPerStream * tables.streams),
      transport_(transport),
      egress_(egress),
      notes_(notes),
      counters_(counters),
      interests_(tables.channels),
      sources_(kSourcesPerStream * tables.streams),
      stash_({.faults = placement.faults, .numa_node = placement.numa_node}),
      queue_capacity_(transport.receive_capacity()) {
  slots_.reserve(kSourcesPerStream * tables.streams);
  free_slots_.reserve(kSourcesPerStream * tables.streams);
}

void ReceiveSide::set_interest(const Interest& interest, Instant now) {
  interests_.erase(interest.id);
  FANFARE_CHECK(interests_.add(interest) != nullptr);  // The control thread listens to no more channels than fit.
  for (const Entry& entry : sources_) {
    if (entry.slot->source.channel() == interest.id) reconsider(*entry.slot, interest, now);
  }
}

void ReceiveSide::drop_interest(uint64_t channel, Instant now) {
  const Interest* interest = interests_.find(channel);
  if (interest == nullptr) return;
  for (const Entry& entry : sources_) {
    if (entry.slot->source.channel() == channel) decide(entry.id, interest->generation, false, now);
  }
  interests_.erase(channel);
}

void ReceiveSide::reconsider(uint64_t stream, Instant now) {
  Slot* slot = find(stream);
  const Interest* interest = slot != nullptr ? interests_.find(slot->source.channel()) : nullptr;
  if (interest == nullptr) return;
  if (!slot->source.remind()) return reconsider(*slot, *interest, now);
  timers_.wake_by(*slot, now);
}

void ReceiveSide::remind(uint64_t stream, Instant now) {
  Slot* slot = find(stream);
  if (slot != nullptr && slot->source.remind()) timers_.wake_by(*slot, now);
}

void ReceiveSide::abandon(uint64_t stream, Instant now) {
  Slot* slot = find(stream);
  if (slot == nullptr) return;
  slot->source.abandon(now);
  timers_.wake_by(*slot, now);
}

void ReceiveSide::introduce(uint64_t stream, Bytes announcement) {
  const Slot* slot = find(stream);
  if (slot == nullptr || !slot->source.path().addressed) return;
  egress_.outbox().add_control(Destination::of(slot->source.path().address), wire::Type::kDirectory, announcement);
}

void ReceiveSide::reconsider(Slot& slot, const Interest& interest, Instant now) {
  if (!slot.source.keeps_packets()) stash_.hold();
  slot.source.reconsider(interest, now);
  recent_ = nullptr;
  timers_.wake_by(slot, now);
}

void ReceiveSide::decide(uint64_t stream, uint64_t generation, bool refused, Instant now) {
  Slot* slot = find(stream);
  if (slot == nullptr) return;
  egress_.make_room(now);
  const bool kept_packets = slot->source.keeps_packets();
  slot->source.on_decision(generation, refused, egress_.outbox(), now);
  if (refused) blame_this_node(*slot);
  if (kept_packets && !slot->source.keeps_packets()) stash_.let_go();
  timers_.wake_by(*slot, now);
}

void ReceiveSide::attach(Tap& tap, Instant now) {
  const Inflow& inflow = tap.receiver.inflow();
  Slot* slot = find(inflow.stream);
  if (slot == nullptr) slot = add(inflow.stream, inflow.channel, true, now);
  FANFARE_CHECK(slot != nullptr);  // The control thread follows no more streams than the table holds.
  slot->source.attach(tap);
  if (slot->source.keeps_packets())
    stash_.replay(inflow.stream, [&](wire::DataPacket packet) { tap.receiver.on_data(packet, now); });
  slot->source.finish_attaching(tap, now);
  ++taps_;
  timers_.wake_by(*slot, now);
}

void ReceiveSide::detach(Tap& tap, bool say_so, Instant now) {
  Slot* slot = find(tap.receiver.inflow().stream);
  FANFARE_CHECK(slot != nullptr && taps_ > 0);  // A stream that has taps is never forgotten.
  slot->source.detach(tap, say_so, now);
  --taps_;
  recent_ = nullptr;
  timers_.wake_by(*slot, now);
}

bool ReceiveSide::on_other_data(wire::DataPacket packet, const PeerAddress& from, Instant now) {
  Slot* slot = find_or_discover(packet.stream(), packet.channel(), from, now);
  if (slot == nullptr) return false;
  Source& source = slot->source;
  const bool stashing = source.keeps_packets();
  const auto is_held = [this](uint64_t stream) {
    return find(stream) != nullptr && find(stream)->source.keeps_packets();
  };
  if (stashing && !stash_.keep(packet, is_held)) {
    counters_.add(Counter::kEarlyPacketDrops);
    blame_this_node(*slot);
  }
  if (!stashing && source.undecided()) blame_this_node(*slot);
  if (!stashing && !source.has_taps()) counters_.add(Counter::kForeignPackets);
  if (const Instant due = source.on_data(packet, from, now); due != kEndOfTime) on_activity(*slot, due);
  if (source.has_taps() && !stashing) {
    recent_stream_ = source.stream();
    recent_ = slot;
  }
  return source.has_taps();
}

void ReceiveSide::on_activity(Slot& slot, Instant due) {
  timers_.wake_by(slot, due);
  if (std::exchange(slot.active_period, period_) != period_ && slot.source.has_taps()) ++active_;
}

void ReceiveSide::on_heartbeat(const wire::Heartbeat& beat, const Remote& from, Instant now) {
  Slot* slot = find_or_discover(beat.stream, beat.channel, from.address, now);
  if (slot == nullptr) return;
  slot->source.on_heartbeat(beat, from, now);
  if ((beat.flags & wire::Heartbeat::kAnswer) == 0) slot->overruns_at_heartbeat = overruns_;
  timers_.wake_by(*slot, now);
}

void ReceiveSide::on_leave_ack(const wire::LeaveAck& ack, Instant now) {
  Slot* slot = find(ack.stream);
  if (slot == nullptr) return;
  slot->source.on_leave_ack(ack.subscriber);
  timers_.wake_by(*slot, now);
}

void ReceiveSide::on_pause(Duration pause) {
  for (const Entry& entry : sources_) entry.slot->source.on_pause(pause);
}

void ReceiveSide::run_timers(Instant now) {
  const uint32_t window = window_share(now);
  for (size_t i = 0; i < kTimersPerPass; ++i) {
    Slot* slot = timers_.pop(now);
    if (slot == nullptr) break;
    if (slot->source.expired(now) && slot->source.report_unfollowed(notes_)) {
      forget(*slot);
      continue;
    }
    slot->source.set_window(window);
    tend(*slot, now);
  }
}

// An overrun's gaps show with the next packet, or at the latest with the next heartbeat.
void ReceiveSide::tend(Slot& slot, Instant now) {
  Source& source = slot.source;
  egress_.make_room(now);
  source.set_overrun(slot.overruns_settled != overruns_);
  timers_.wake_by(slot, std::max(source.tend(egress_.outbox(), notes_, now), now + 1ns));
  if (!source.undecided()) slot.overruns_settled = slot.overruns_at_heartbeat;
}

// Half the queue is for new data, shared by the streams that are active, and half for repairs and everything else.
uint32_t ReceiveSide::window_share(Instant now) {
  if (const int64_t period = now.time_since_epoch() / kActivityPeriod; period != period_) {
    active_before_ = period == period_ + 1 ? active_ : 0;
    active_ = 0;
    period_ = period;
    queue_capacity_.update(transport_.receive_capacity());
  }
  return std::max(queue_capacity_.get() / 2 / std::max({active_, active_before_, 1U}), kSmallestWindow);
}

ReceiveSide::Slot* ReceiveSide::find(uint64_t stream) {
  const Entry* entry = sources_.find(stream);
  return entry != nullptr ? entry->slot : nullptr;
}

ReceiveSide::Slot* ReceiveSide::find_or_discover(uint64_t stream, uint64_t channel, const PeerAddress& from,
                                                 Instant now) {
  Slot* slot = find(stream);
  if (slot != nullptr && slot->source.channel() == channel) return slot;
  const Interest* interest = slot == nullptr ? interests_.find(channel) : nullptr;
  slot = interest != nullptr ? add(stream, channel, false, now) : nullptr;
  if (slot == nullptr) {
    counters_.add(Counter::kForeignPackets);
    return nullptr;
  }
  transport_.expect(from);
  reconsider(*slot, *interest, now);
  return slot;
}

// A full table gives up a stream that nobody follows, unless it is real and undecided. So neither invented streams nor
// closed ones can keep a new one out.
ReceiveSide::Slot* ReceiveSide::add(uint64_t stream, uint64_t channel, bool followed, Instant now) {
  for (size_t tries = followed ? slots_.size() : 64; sources_.full() && tries > 0; --tries) {
    Slot& victim = slots_[next_victim_++ % slots_.size()];
    const bool promising = victim.source.undecided() && victim.source.path().round_trip.measured();
    if (victim.source.unused() && (followed || !promising)) forget(victim);
  }
  if (sources_.full()) return nullptr;
  Slot* slot = nullptr;
  if (free_slots_.empty()) {
    slot = &slots_.emplace_back(Source{stream, channel, now});
  } else {
    slot = free_slots_.back();
    free_slots_.pop_back();
    *slot = Slot{Source{stream, channel, now}};
  }
  slot->source.set_window(window_share(now));
  if (now - overrun_at_ > kAfterOverrun) slot->overruns_at_heartbeat = slot->overruns_settled = overruns_;
  sources_.add({stream, slot});
  return slot;
}

void ReceiveSide::forget(Slot& slot) {
  if (slot.source.keeps_packets()) stash_.let_go();
  timers_.cancel(slot);
  sources_.erase(slot.source.stream());
  free_slots_.push_back(&slot);
}

}  // namespace fanfare
