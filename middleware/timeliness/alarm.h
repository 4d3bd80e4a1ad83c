#pragma once

#include <atomic>

#include "middleware/sync/sleep.h"

namespace fanfare {

// Has a subscriber look at what it watches, at its next poll. Any thread raises it, and the subscriber takes it.
class Alarm {
 public:
  explicit Alarm(Waker& waker) : waker_(waker) {}

  void raise() {
    raised_.exchange(true, std::memory_order_release);  // An exchange, so that `take` sees each raiser's writes.
    waker_.wake();
  }

  bool is_raised() const { return raised_.load(std::memory_order_relaxed); }
  bool take() { return is_raised() && raised_.exchange(false, std::memory_order_acquire); }

 private:
  std::atomic<bool> raised_{false};
  Waker& waker_;
};

}  // namespace fanfare
