#pragma once

#include <cstddef>
#include <vector>

#include "transport/clock.h"

namespace fanfare {

struct Timer {
  static constexpr size_t kUnset = SIZE_MAX;

  Instant due = kEndOfTime;
  size_t place = kUnset;
};

// A binary heap of objects that derive from Timer. A deadline only ever moves earlier: an object that is woken too soon
// sets its deadline again, which is cheaper than moving it for every packet.
template <typename Timed>
class TimerQueue {
 public:
  explicit TimerQueue(size_t capacity) { heap_.reserve(capacity); }

  Instant next() const { return next_; }

  [[gnu::always_inline]] void wake_by(Timed& timed, Instant due) {
    if (due < timed.due) bring_forward(timed, due);
  }

  // Removes and returns an object that is due, or returns null.
  Timed* pop(Instant now) {
    if (next_ > now) return nullptr;
    Timed* first = heap_.front();
    cancel(*first);
    return first;
  }

  void cancel(Timed& timed) {
    if (timed.place == Timer::kUnset) return;
    Timed* last = heap_.back();
    heap_.pop_back();
    if (last != &timed) settle(*last, timed.place);
    if (heap_.empty()) next_ = kEndOfTime;
    static_cast<Timer&>(timed) = {};
  }

 private:
  [[gnu::noinline]] void bring_forward(Timed& timed, Instant due) {
    if (timed.place == Timer::kUnset) {
      timed.place = heap_.size();
      heap_.push_back(&timed);
    }
    timed.due = due;
    settle(timed, timed.place);
  }

  void settle(Timed& timed, size_t place) {
    const auto move_from = [&](size_t other) {
      (heap_[place] = heap_[other])->place = place;
      place = other;
    };
    while (place > 0 && timed.due < heap_[(place - 1) / 2]->due) move_from((place - 1) / 2);
    for (size_t child = 2 * place + 1; child < heap_.size(); child = 2 * place + 1) {
      if (child + 1 < heap_.size() && heap_[child + 1]->due < heap_[child]->due) ++child;
      if (heap_[child]->due >= timed.due) break;
      move_from(child);
    }
    (heap_[place] = &timed)->place = place;
    next_ = heap_.front()->due;
  }

  std::vector<Timed*> heap_;
  Instant next_ = kEndOfTime;
};

}  // namespace fanfare
