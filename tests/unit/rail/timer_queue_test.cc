#include "middleware/rail/timer_queue.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace fanfare {
namespace {

using namespace std::chrono_literals;

constexpr Instant kNow{1h};

TEST(TimerQueue, PopsInOrderOfTheEarliestDeadlineGiven) {
  std::mt19937 random{1};
  std::vector<Timer> timers(200);
  TimerQueue<Timer> queue{timers.size()};
  for (int i = 0; i < 2000; ++i) {
    Timer& timer = timers[random() % timers.size()];
    if (i % 5 == 0) {
      queue.cancel(timer);
    } else {
      queue.wake_by(timer, kNow + random() % 1000 * 1us);
    }
  }
  std::multiset<Instant> expected;
  for (const Timer& timer : timers) expected.insert(timer.due);
  for (auto due = expected.begin(); *due != kEndOfTime; ++due) {
    EXPECT_EQ(queue.next(), *due);
    EXPECT_EQ(queue.pop(*due - 1ns), nullptr);
    EXPECT_NE(queue.pop(*due), nullptr);
  }
  EXPECT_EQ(queue.next(), kEndOfTime);
}

}  // namespace
}  // namespace fanfare
