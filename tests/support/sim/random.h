#pragma once

#include <cstdint>
#include <initializer_list>

#include "transport/clock.h"

namespace fanfare::sim {

// SplitMix64. The standard library's distributions differ between implementations, and a seed must not.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // Both ends are included.
  uint64_t between(uint64_t low, uint64_t high) { return low + next() % (high - low + 1); }
  Duration between(Duration low, Duration high) { return Duration{between(low.count(), high.count())}; }

  bool percent(uint64_t chance) { return chance != 0 && next() % 100 < chance; }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[next() % choices.size()];
  }

 private:
  uint64_t state_;
};

}  // namespace fanfare::sim
