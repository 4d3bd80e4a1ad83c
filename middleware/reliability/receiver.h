// Receives one stream on one rail for one subscriber: asks for what is missing, and gives up what is beyond repair. A
// state machine that is fed packets and the time.
#pragma once

#include "middleware/reliability/assembler.h"
#include "middleware/reliability/loss_verdict.h"
#include "middleware/reliability/outbox.h"
#include "middleware/reliability/rail_choice.h"
#include "middleware/reliability/round_trip.h"

namespace fanfare {

// What a rail knows of the way to a stream's publisher. Its receivers share it.
struct Path {
  PeerAddress address;
  bool addressed = false;
  bool gone = false;     // The publisher said so.
  bool dormant = false;  // It has missed its heartbeats, but is not given up yet.
  bool overrun = false;  // This node may have dropped packets itself since the last heartbeat.
  uint32_t number = 0;
  uint32_t window = 0;  // This stream's share of the receive queue, in packets.
  RoundTrip round_trip;
  Instant heard_at;
};

class Receiver {
 public:
  Receiver(Inflow& inflow, size_t rail, Counters& counters);

  Inflow& inflow() const { return inflow_; }

  // Returns whether `tend` should follow at once.
  [[gnu::always_inline]] bool on_data(wire::DataPacket packet, Instant now) {
    const bool fresh = assembler_.add(packet, now);
    if (packet.has(wire::DataHeader::kRepair) && fresh) [[unlikely]]
      on_repair(packet.range().end, now);
    if (several_rails_) share_progress(packet, now);
    return !assembler_.is_whole() || assembler_.seen() >= attention_at_;
  }

  void on_heartbeat(const wire::Heartbeat& beat, Instant now);
  void on_fresh_head(Position head);  // From a heartbeat that came after it was attached.
  void trim(RingMemory& spare) { lane_.trimmed.set(assembler_.trim(spare)); }

  // Returns when to call again.
  Instant tend(const Path& path, Outbox& outbox, Instant now);

  // Whether the publisher should hear from it now, or at least within the busy interval.
  bool has_urgent_news() const;
  bool has_news() const;

  // Fills in the subscriber's part of a status.
  void report(wire::Status& status);

 private:
  void on_repair(Position end, Instant now);
  void share_progress(wire::DataPacket packet, Instant now);
  Instant ask_for_repairs(const Path& path, Outbox& outbox, Instant now);
  Instant abandon_gaps(const Path& path, Instant now);
  void give_up_before(Mark bound, LossCause cause, Instant now);
  bool give_up(Mark to, LossCause cause, Instant now);
  void share_newest(const Path& path);
  Instant watch_silence(const Path& path, Instant now);
  Instant watch_subscriber(Instant now);
  bool is_repairable() const { return !best_effort_ && !inflow_.observer; }
  uint16_t flags() const;

  Inflow& inflow_;
  Lane& lane_;
  Counters& counters_;
  bool several_rails_;
  Position attention_at_;  // Once this is seen, the subscriber's progress is worth watching.
  Assembler assembler_;
  RailChoice choice_;
  LossVerdict verdict_{inflow_, lane_};

  // From heartbeats.
  Mark oldest_;
  Mark end_;  // Of a closed stream. Sequence 0 until then.
  bool best_effort_ = false;
  bool expired_ = false;
  bool patient_ = false;

  bool waits_for_other_rail_ = false;
  Sequence shared_beyond_ = 0;
  Position last_repair_end_ = 0;
  Instant last_repair_at_ = kLongAgo;
  Position watched_consumed_ = 0;
  Backoff watch_interval_;
  wire::Status reported_;
};

}  // namespace fanfare
