// How a drain counts a subscriber on the publisher's host, at moments that real threads pass too quickly to test.
#include "middleware/reliability/roster.h"

#include <gtest/gtest.h>

namespace fanfare {
namespace {

class LocalDrain : public testing::Test {
 protected:
  static constexpr uint32_t kRecordBytes = 1024;

  LocalDrain() {
    outflow_.rails[0].role.set(Role::kQuiet);
    roster_.add_local({.subscriber = 1, .progress = &progress}, now_);
  }

  void publish(int records) {
    Log& log = outflow_.log;
    for (; records > 0; --records) {
      ASSERT_TRUE(log.has_room(kRecordBytes));
      log.advance(kRecordBytes);
      log.add_checkpoints();
      log.publish();
      review();
      log.release(0, log.retained());
    }
  }

  bool drains() {
    outflow_.log.close();
    review();
    return outflow_.drained.get();
  }

  void crowd_in_and_join(uint64_t subscriber) {
    for (uint64_t id = 100; id < 100 + 2 * limits::kSubscribersPerStream; ++id) {
      roster_.on_status({.node = id}, {.subscriber = id}, false, now_);
      if (id % 512 == 0) review(1ms);
    }
    roster_.add_local({.subscriber = subscriber, .progress = &progress}, now_);
    review(1ms);
  }

  LocalProgress progress;
  FollowerNote latest;

 private:
  void review(Duration later = 2s) {
    roster_.tend(notes_, now_ += later);
    for (Note note; notes_.take(note);) {
      if (std::get<FollowerNote>(note).local) latest = std::get<FollowerNote>(note);
    }
  }

  Instant now_{1h};
  TopicConfig settings_{.slow_subscriber = SlowSubscriber::kSkip};
  RailAlarm alarm_;
  std::array<RailAlarm*, 1> alarms_{&alarm_};
  Outflow outflow_{
      {.settings = &settings_, .born = now_, .alarms = alarms_}, RingMemory::create(64 << 10, {}, false), {0, 1}};
  Counters counters_;
  Sleeper control_;
  Notes notes_{control_.bell(), counters_, 1024};
  Roster roster_{outflow_, counters_};
};

TEST_F(LocalDrain, WaitsUntilTheLogIsMapped) {
  publish(1);
  EXPECT_FALSE(drains());
  EXPECT_FALSE(latest.complete);
  progress.mapped.set(1);
  EXPECT_TRUE(drains());
  EXPECT_TRUE(latest.complete);
  EXPECT_FALSE(latest.lost);
}

TEST_F(LocalDrain, KnowsOfALappingBeforeTheSubscriberDoes) {
  progress.mapped.set(1);
  publish(100);
  EXPECT_TRUE(drains());
  EXPECT_TRUE(latest.lost);
}

TEST_F(LocalDrain, CountsASubscriberThatCameAfterTooManyRemoteOnes) {
  crowd_in_and_join(2);
  EXPECT_EQ(latest.subscriber, 2U);
}

}  // namespace
}  // namespace fanfare
