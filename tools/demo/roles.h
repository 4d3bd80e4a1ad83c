// The demo's publisher and subscriber, each the whole work of one process.
#pragma once

#include <fanfare/config.h>

#include <cstdint>

#include "transport/clock.h"

namespace fanfare::demo {

inline constexpr size_t kSubscribers = 3;

struct Plan {
  Config config;
  uint64_t messages = 0;
  uint64_t rate = 0;
  double loss = 0;
  uint64_t seed = 0;
};

// What a process did. It crosses a pipe as bytes.
struct Outcome {
  uint64_t messages = 0;  // Published, or delivered with every byte right and in order.
  uint64_t bytes = 0;
  uint64_t packets = 0;  // Sent by the publisher, or on their way to a subscriber.
  uint64_t dropped = 0;
  uint64_t repairs = 0;
  uint64_t lost = 0;
  uint64_t wrong = 0;
  Duration median{};
  Duration p99{};
  Duration p999{};
};

// Both throw Error, and end early if told to stop.
Outcome publish(const Plan& plan);
Outcome subscribe(const Plan& plan);

}  // namespace fanfare::demo
