// What the parts of one receiver share.
#pragma once

#include "middleware/reliability/assembler.h"
#include "middleware/reliability/rail_choice.h"

namespace fanfare {

struct ReceiverState {
  ReceiverState(Inflow& stream, size_t rail, Counters& rail_counters)
      : inflow(stream),
        lane(*stream.lanes[rail]),
        counters(rail_counters),
        several_rails(stream.lanes.size() > 1),
        assembler(inflow, lane, counters),
        choice(inflow, lane) {}

  bool is_repairable() const { return !best_effort && !inflow.observer; }

  Inflow& inflow;
  Lane& lane;
  Counters& counters;
  bool several_rails;
  Assembler assembler;
  RailChoice choice;

  // From heartbeats.
  Mark oldest;
  Mark end;  // Of a closed stream. Sequence 0 until then.
  bool best_effort = false;
  bool expired = false;                 // `lifespan` decided `oldest`.
  bool publisher_waits_longer = false;  // For a silent subscriber than the subscriber waits for it.
};

}  // namespace fanfare
