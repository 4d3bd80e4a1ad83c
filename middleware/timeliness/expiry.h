#pragma once

#include <array>

#include "middleware/wire/packets.h"
#include "transport/clock.h"

namespace fanfare {

// Turns an age, such as `lifespan`, into a position. It samples a stream's head, so no clock is read for each record. A
// record expires at most a thirty-second of its lifespan late, and never early.
class Expiry {
 public:
  Expiry(Duration lifespan, Position origin) : lifespan_(lifespan), head_(origin), expired_(origin) {}

  // Returns the boundary before which everything has expired.
  Position advance(Position head, Instant now) {
    for (; first_ != end_ && now >= at(first_).deadline; ++first_) expired_ = at(first_).head;
    if (head == head_) return expired_;
    head_ = head;
    const Instant deadline = after(now, lifespan_);
    if (first_ == end_ || deadline > at(end_ - 1).deadline) {
      if (end_ - first_ < samples_.size()) ++end_;
      at(end_ - 1).deadline = after(deadline, lifespan_ / 32);
    }
    at(end_ - 1).head = head;
    return expired_;
  }

  Instant due() { return first_ == end_ ? kEndOfTime : at(first_).deadline; }

 private:
  struct Sample {
    Position head = 0;
    Instant deadline;
  };

  Sample& at(size_t index) { return samples_[index % samples_.size()]; }

  Duration lifespan_;
  Position head_;
  Position expired_;
  size_t first_ = 0;
  size_t end_ = 0;
  std::array<Sample, 64> samples_;
};

}  // namespace fanfare
