// What the parts of one receiver share.
#pragma once

#include "middleware/reliability/assembler.h"
#include "middleware/reliability/rail_choice.h"
#include "middleware/reliability/receiver_timers.h"

namespace fanfare {

// Whether this node has dropped packets itself. Their gaps show with the next packet, or at the latest with the next
// heartbeat, and the network is not blamed for any gap until the receiver's timer has seen them.
enum class OwnDrops : uint8_t { kNone, kHidden, kShown };

struct ReceiverState {
  ReceiverState(RecvStream& stream, size_t rail, Counters& rail_counters)
      : recv_stream(stream),
        rail_window(*stream.rail_windows[rail]),
        counters(rail_counters),
        several_rails(stream.rail_windows.size() > 1),
        shares_each_packet(several_rails || rail_window.arrivals),
        assembler(recv_stream, rail_window, counters),
        choice(recv_stream, rail),
        timers(stream.timeliness != nullptr ? std::make_unique<ReceiverTimers>(stream, rail) : nullptr) {}

  bool is_repairable() const { return !best_effort && !recv_stream.observer; }

  RecvStream& recv_stream;
  RailWindow& rail_window;
  Counters& counters;
  bool several_rails;
  bool shares_each_packet;  // With the other rails, or with a subscriber that wants its time.
  Assembler assembler;
  RailChoice choice;
  std::unique_ptr<ReceiverTimers> timers;
  OwnDrops own_drops = OwnDrops::kNone;

  // From heartbeats.
  Mark oldest;
  Mark head;
  Mark end;  // Of a closed stream. Sequence 0 until then.
  bool best_effort = false;
  bool expired = false;  // `lifespan` decided `oldest`.
  // The publisher waits for a silent subscriber longer than the subscriber waits for the publisher.
  bool publisher_waits_longer = false;
};

}  // namespace fanfare
