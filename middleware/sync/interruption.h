#pragma once

#include <atomic>

namespace fanfare {

// Ends one wait: the one in progress, or else the next. Any thread or signal handler requests it.
class Interruption {
 public:
  void request() { requested_.store(true); }
  bool take() { return requested_.load(std::memory_order_relaxed) && requested_.exchange(false); }

 private:
  static_assert(std::atomic<bool>::is_always_lock_free);
  std::atomic<bool> requested_{false};
};

}  // namespace fanfare
