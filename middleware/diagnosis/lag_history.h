// When a stream reached which position, and with how many messages. It turns a subscriber's lag in bytes into messages
// and time. The control thread samples the stream, so publishing pays nothing, and between samples it interpolates.
#pragma once

#include <vector>

#include "middleware/wire/packets.h"
#include "transport/clock.h"

namespace fanfare::diagnosis {

class LagHistory {
 public:
  struct Progress {
    Position published = 0;
    Position sent = 0;
    uint64_t messages = 0;
  };

  LagHistory(Position origin, Instant born) : samples_{{born, born, {origin, origin, 0}}}, sampled_at_(born) {}

  void add(Progress progress, Instant now);

  Instant sampled_at() const { return sampled_at_; }
  void skip_to(Instant time) { sampled_at_ = time; }  // Nothing has changed until then.

  // Keeps no detail of what every subscriber has consumed.
  void forget_before(Position position);

  uint64_t messages_in(Range range) const;

  // When the message that starts at `position` was published, or sent. Never, if it has not been.
  Instant published_at(Position position) const { return time_of(position, &Progress::published); }
  Instant sent_at(Position position) const { return time_of(position, &Progress::sent); }

 private:
  // The stream moved from the previous sample's progress to this one's between the two times.
  struct Sample {
    Instant from;
    Instant to;
    Progress progress;
  };

  void merge_into_next(size_t index);
  double messages_before(Position position) const;
  Instant time_of(Position position, Position Progress::*measure) const;

  std::vector<Sample> samples_;  // The first is the origin.
  Instant sampled_at_;
};

}  // namespace fanfare::diagnosis
