#include <gtest/gtest.h>

#include <random>

#include "tests/unit/directory/domain.h"

namespace fanfare::test {
namespace {

class Silence : public testing::Test {
 protected:
  void expect_no_alarm() const { EXPECT_EQ(a_.rail_news.size() + b_.rail_news.size(), 0U); }

  Domain domain_;
  Member& a_ = domain_.add("a", {}, 2);
  Member& b_ = domain_.add("b", {}, 2);
};

TEST(DeadRail, BothEndsAreToldWithinThreeSecondsWhicheverWayItDiedAndAgainWhenItHeals) {
  for (const bool both_ways : {false, true}) {
    for (Duration phase = 1s; phase < 2s; phase += 50ms) {
      Domain domain;
      Member& a = domain.add("a", {}, 2);
      Member& b = domain.add("b", {}, 2);
      domain.run_for(phase);
      domain.drop = [&](const Packet& packet, const Member&) {
        return packet.rail == 1 && (both_ways || packet.from == 1);
      };
      domain.run_for(3s);
      for (const Member* end : {&a, &b}) {
        ASSERT_EQ(end->rail_news.size(), 1U);
        EXPECT_EQ(end->rail_news[0].rail, 1U);
        EXPECT_EQ(end->directory.silent_peers(0), 0U);
        EXPECT_EQ(end->directory.silent_peers(1), 1U);
      }
      EXPECT_TRUE(b.rail_news[0].text.starts_with("a (host, pid 1) is heard on other rails but not on udp:eth1"));

      domain.run_for(10s);
      domain.drop = nullptr;
      domain.run_for(1100ms);
      for (const Member* end : {&a, &b}) {
        ASSERT_EQ(end->rail_news.size(), 2U);
        EXPECT_FALSE(end->rail_news[1].silent);
      }
    }
  }
}

TEST_F(Silence, ARailThatIsDeadFromTheStartIsNoticedUntilThePeerLeaves) {
  domain_.drop = [](const Packet& packet, const Member&) { return packet.rail == 0; };
  domain_.run_for(3s);
  EXPECT_EQ(a_.directory.silent_peers(0), 1U);
  b_.directory.farewell(domain_.now);
  b_.paused = true;
  domain_.run_for(1ms);
  EXPECT_EQ(a_.directory.silent_peers(0), 0U);
}

TEST_F(Silence, APeerWithFewerRailsIsNoAlarm) {
  const Member& single = domain_.add("single");
  domain_.run_for(20s);
  EXPECT_EQ(a_.directory.peers().size(), 2U);
  EXPECT_TRUE(single.rail_news.empty());
  expect_no_alarm();
}

TEST_F(Silence, APauseOrADeathIsNoAlarmAtEitherEnd) {
  for (const Duration pause : {2s, 4s, 30s}) {
    domain_.run_for(3s);
    b_.paused = true;
    domain_.run_for(pause);
    b_.paused = false;
  }
  domain_.run_for(5s);
  expect_no_alarm();
}

TEST_F(Silence, OnePercentLossForTenMinutesIsNoAlarm) {
  std::mt19937 random{1};
  domain_.drop = [&](const Packet&, const Member&) { return random() % 100 == 0; };
  domain_.run_for(10min);
  EXPECT_GT(domain_.dropped, 10);
  expect_no_alarm();
}

}  // namespace
}  // namespace fanfare::test
