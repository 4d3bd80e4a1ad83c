// How a drain counts a subscriber on the publisher's host, at moments that real threads pass too quickly to test.
#include "middleware/reliability/stream_conductor.h"

#include <gtest/gtest.h>

namespace fanfare {
namespace {

class LocalDrain : public testing::Test {
 protected:
  static constexpr uint32_t kRecordBytes = 1024;

  LocalDrain() {
    send_stream_.rails[0].role.set(SendRole::kQuiet);
    conductor_.add_local({.subscriber = 1, .progress = &progress}, now_);
  }

  void publish(int records) {
    Log& log = send_stream_.log;
    for (; records > 0; --records) {
      ASSERT_TRUE(log.has_room(kRecordBytes));
      log.advance(kRecordBytes);
      log.add_checkpoints();
      log.publish();
      update();
      log.release(0, log.retained());
    }
  }

  bool drains() {
    send_stream_.log.close();
    update();
    return send_stream_.drained.get();
  }

  void crowd_in_and_join(uint64_t subscriber) {
    for (uint64_t id = 100; id < 100 + 2 * limits::kSubscribersPerStream; ++id) {
      conductor_.on_status({.node = id}, {.subscriber = id}, false, now_);
      if (id % 512 == 0) update(1ms);
    }
    conductor_.add_local({.subscriber = subscriber, .progress = &progress}, now_);
    update(1ms);
  }

  LocalProgress progress;
  FollowerState latest;

 private:
  void update(Duration later = 2s) {
    conductor_.on_timer(rail_events_, now_ += later);
    for (RailEvent event; rail_events_.take(event);) {
      if (std::get<FollowerState>(event).local) latest = std::get<FollowerState>(event);
    }
  }

  Instant now_{1h};
  TopicConfig settings_{.slow_subscriber = SlowSubscriber::kSkip};
  RailWakeup wakeup_;
  std::array<RailWakeup*, 1> wakeups_{&wakeup_};
  SendStream send_stream_{
      {.settings = &settings_, .born = now_, .wakeups = wakeups_}, RingMemory::create(64 << 10, {}, false), {0, 1}};
  Counters counters_;
  Sleeper control_;
  RailEventQueue rail_events_{control_.waker(), counters_, 1024};
  StreamConductor conductor_{send_stream_, counters_};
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
