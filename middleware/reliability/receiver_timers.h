// What a receiver times, for a topic with `suspect_after` or one of the keys beside it.
#pragma once

#include "middleware/reliability/recv_stream.h"
#include "middleware/timeliness/rail_watch.h"

namespace fanfare {

struct ReceiverTimers {
  ReceiverTimers(RecvStream& stream, size_t rail)
      : settings(*stream.timeliness),
        suspicion(settings.suspect_after, stream.promise, stream.start.position, stream.suspicion, rail),
        old_gaps(settings.give_up_after, stream.start.position),
        birth(stream.birth) {}

  const TopicConfig& settings;
  RailWatch suspicion;
  OverdueMeter old_gaps;
  Confirmation vanishing;
  BirthSampler birth;
};

}  // namespace fanfare
