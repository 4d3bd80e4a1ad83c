// How the control side takes something back from a data side that may be spinning, asleep or never run again.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

namespace fanfare::verbs {

// The data side holds a Pass for the length of each call, and never waits. The control side withdraws a pointer, or
// closes the gate, and then waits only for the call that is under way, if there is one. Withdrawals and the data side's
// loads of what can be withdrawn must be sequentially consistent.
class Gate {
 public:
  class Pass {
   public:
    explicit Pass(Gate& gate) : gate_(gate), inside_(gate.crossings_.load(std::memory_order_relaxed) + 1) {
      gate_.crossings_.store(inside_);
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    // Inline also where an exception unwinds, or the pass would have to be kept in memory.
    [[gnu::always_inline]] ~Pass() { gate_.crossings_.store(inside_ + 1, std::memory_order_release); }

    // If false, all that the gate guards belongs to the control side.
    explicit operator bool() const { return gate_.open_.load(); }

   private:
    Gate& gate_;
    uint64_t inside_;
  };

  void open() { open_.store(true); }

  void close() {
    open_.store(false);
    await_current_call();
  }

  void await_current_call() const {
    const uint64_t seen = crossings_.load();
    // Sleep, not yield: the data side may have been preempted by this very thread.
    while (seen % 2 == 1 && crossings_.load() == seen) std::this_thread::sleep_for(std::chrono::microseconds{20});
  }

 private:
  std::atomic<uint64_t> crossings_ = 0;  // Odd during a call.
  std::atomic<bool> open_ = false;
};

}  // namespace fanfare::verbs
