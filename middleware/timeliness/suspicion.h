// What the rails tell a subscriber about a stream's staleness, beside its windows and so never behind a gap.
#pragma once

#include <fanfare/event.h>

#include <algorithm>
#include <array>

#include "config/limits.h"
#include "middleware/sync/shared.h"
#include "middleware/timeliness/alarm.h"
#include "middleware/wire/packets.h"

namespace fanfare {

struct Health {
  uint32_t alarms = 0;                       // Rises when the stream is found suspect, so that no episode is missed.
  LossCause alarm_cause = LossCause::kNone;  // Of the latest.
  bool suspect = false;                      // Now.
  Instant due = kEndOfTime;                  // When to look again, if no other thread will say so.
};

class Suspicion {
 public:
  // Each is written by its rail.
  struct Rail {
    Shared<bool> silent;
    Shared<Position> overdue;  // Everything before this should have arrived.
  };

  void connect(size_t rails, Alarm& alarm) {
    count_ = rails;
    alarm_ = &alarm;
  }

  Rail& rail(size_t index) { return rails_[index]; }

  // A rail calls this after changing its part. `arrived` is how far any rail has got.
  void on_change(Position arrived) {
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Of two rails that fall silent together, one sees both.
    if (const LossCause found = cause(arrived); found != LossCause::kNone) {
      alarm_cause_.set(found);
      alarms_.fetch_add(1, std::memory_order_release);
    }
    alarm_->raise();
  }

  Health health(Position arrived) const {
    const uint32_t alarms = alarms_.load(std::memory_order_acquire);
    return {alarms, alarm_cause_.get(), cause(arrived) != LossCause::kNone};
  }

 private:
  LossCause cause(Position arrived) const {
    const auto rails = std::span{rails_}.first(count_);
    if (std::all_of(rails.begin(), rails.end(), [](const Rail& rail) { return rail.silent.get(); }))
      return LossCause::kSilence;
    const auto lacks = [arrived](const Rail& rail) { return rail.overdue.get() > arrived; };
    return std::any_of(rails.begin(), rails.end(), lacks) ? LossCause::kGap : LossCause::kNone;
  }

  std::array<Rail, limits::kRails> rails_;
  size_t count_ = 1;
  std::atomic<uint32_t> alarms_{0};
  Shared<LossCause> alarm_cause_;
  Alarm* alarm_ = nullptr;
};

}  // namespace fanfare
