// When each unread part of a stream had arrived by. One thread adds samples, and the subscriber looks them up.
#pragma once

#include <vector>

#include "middleware/sync/shared.h"
#include "middleware/wire/packets.h"
#include "transport/clock.h"

namespace fanfare {

class ArrivalLog {
 public:
  explicit ArrivalLog(size_t capacity) : samples_(capacity) {}

  // Everything before `arrived` is here. Past half full, samples are spaced by an eighth of the oldest one's age, so
  // that the rest lasts through a long stall.
  void add(Position arrived, Position consumed, Instant now) {
    if (arrived <= std::max(last_arrived_, consumed)) return;
    const uint64_t end = end_.get();
    uint64_t first = first_.get();
    while (first != end && at(first).arrived.get() <= consumed) ++first;
    first_.update(first);
    const Instant last = first != end ? at(end - 1).time.get() : Instant::min();
    if (last == now) return at(end - 1).arrived.set(last_arrived_ = arrived);
    if (end - first == samples_.size()) return;
    if (end - first > samples_.size() / 2 && now - last < (now - at(first).time.get()) / 8) return;
    at(end).arrived.set(last_arrived_ = arrived);
    at(end).time.set(now);
    end_.set(end + 1);
  }

  // By when the byte at `position`, which is not consumed yet, had arrived. kEndOfTime if no sample covers it.
  Instant find(Position position) const {
    uint64_t low = first_.get();
    const uint64_t end = end_.get();
    for (uint64_t high = end; low < high;) {
      const uint64_t middle = low + (high - low) / 2;
      // A sample is reused only after `first_` has passed it.
      if (at(middle).arrived.get() <= position || middle < first_.get()) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low < end ? at(low).time.get() : kEndOfTime;
  }

 private:
  struct Sample {
    Shared<Position> arrived;
    Shared<Instant> time;
  };

  Sample& at(uint64_t index) { return samples_[index % samples_.size()]; }
  const Sample& at(uint64_t index) const { return samples_[index % samples_.size()]; }

  std::vector<Sample> samples_;
  Shared<uint64_t> first_;
  Shared<uint64_t> end_;
  Position last_arrived_ = 0;
};

}  // namespace fanfare
