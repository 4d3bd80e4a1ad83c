// Receives one stream on one rail for one subscriber: fills its window, asks for what is missing, and gives up what is
// beyond repair. A state machine that is fed packets and the time.
#pragma once

#include "middleware/reliability/nak_scheduler.h"
#include "middleware/reliability/progress_reporter.h"

namespace fanfare {

class Receiver {
 public:
  Receiver(Inflow& inflow, size_t rail, Counters& counters) : state_(inflow, rail, counters) {}

  Inflow& inflow() const { return state_.inflow; }
  ProgressReporter& progress() { return progress_; }
  const ProgressReporter& progress() const { return progress_; }

  // Returns whether `tend` should follow at once.
  [[gnu::always_inline]] bool on_data(wire::DataPacket packet, Instant now) {
    Assembler& assembler = state_.assembler;
    const bool fresh = assembler.add(packet, now);
    if (packet.has(wire::DataHeader::kRepair) && fresh) [[unlikely]]
      naks_.on_repair(packet.range().end, now);
    if (state_.several_rails) share_progress(packet, now);
    return !assembler.is_whole() || assembler.seen() >= progress_.attention_at();
  }

  void on_heartbeat(const wire::Heartbeat& beat, Instant now);
  void on_fresh_head(Position head);  // From a heartbeat that came after it was attached.
  void trim(RingMemory& spare) { state_.lane.trimmed.set(state_.assembler.trim(spare)); }

  // Returns when to call again.
  Instant tend(const Path& path, Outbox& outbox, Instant now);

 private:
  void share_progress(wire::DataPacket packet, Instant now);
  void share_newest(const Path& path);

  ReceiverState state_;
  NakScheduler naks_{state_};
  LossPolicy losses_{state_};
  ProgressReporter progress_{state_, losses_};
  Sequence shared_beyond_ = 0;
};

}  // namespace fanfare
