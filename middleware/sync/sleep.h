// Sleeping without missing a wake-up. The sleeper announces a nap, looks for work once more, and only then sleeps; a
// producer publishes its work and then looks for a nap. A fence on each side makes sure that one sees the other.
#pragma once

#include <poll.h>

#include <atomic>
#include <cstdint>
#include <span>

#include "transport/clock.h"
#include "transport/descriptor.h"

namespace fanfare {

// Written by the sleeper alone, so it may lie in memory that producers map read-only. It is odd during a nap, and 0
// until the first, so that the producers of a thread that only spins never pay for the fence.
using NapCount = std::atomic<uint64_t>;

// The producers' side. Any thread.
class Bell {
 public:
  Bell(const NapCount& naps, int descriptor) : naps_(naps), descriptor_(descriptor) {}

  // Makes a system call only for the first ring of a nap. Left to itself, GCC 12 inlines less of a publish.
  [[gnu::always_inline]] void ring() {
    // Keeps the compiler from reading the count before the work is published. A thread that was preempted between the
    // two would outlast the wait in the first `announce_nap`, and leave the sleeper asleep.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (naps_.load(std::memory_order_relaxed) != 0) ring_if_napping();
  }

  // For a bell that passes to another sleeper.
  void forget() { rung_for_.store(0, std::memory_order_relaxed); }

 private:
  void ring_if_napping();

  const NapCount& naps_;
  int descriptor_;
  std::atomic<uint64_t> rung_for_{0};
};

class Sleeper {
 public:
  // Keeps its count in `naps`, or in itself if that is null. Throws Error.
  explicit Sleeper(NapCount* naps = nullptr);

  Bell& bell() { return bell_; }
  int descriptor() const { return event_.get(); }

  // After this, look for work once more. If there is none, the descriptor becomes readable at the next ring.
  void announce_nap();

  void wake() {
    if (count_ % 2 == 1) naps_.store(++count_, std::memory_order_relaxed);
  }

 private:
  static constexpr uint64_t kAwake = 2;

  NapCount own_naps_{kAwake};
  NapCount& naps_;
  uint64_t count_;
  Descriptor event_;
  Bell bell_;
};

// Returns when a descriptor is readable, a signal arrives or the time is up.
void sleep_on(std::span<pollfd> descriptors, Duration timeout);

inline pollfd readable(int descriptor) { return {.fd = descriptor, .events = POLLIN, .revents = 0}; }

}  // namespace fanfare
