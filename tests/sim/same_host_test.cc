// Nodes on one host, with no rail to introduce them, or without leave to share memory.
#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

// The parameter is the subscriber's pattern.
class WithoutARail : public Simulation, public testing::WithParamInterface<const char*> {
 protected:
  Process& start_unplugged() {
    Process& process = world.start(config, {.host = 0});
    process.port().set_up(false);
    return process;
  }

  void publish_twenty(Process& process) { world.publish(process, "t.a").send({.messages = 20, .burst = 20}); }

  Config config = make_config();
};

INSTANTIATE_TEST_SUITE_P(Patterns, WithoutARail, testing::Values("t.a", "t.*"));

TEST_P(WithoutARail, AnEarlierSubscriberGetsMessageOne) {
  world.subscribe(start_unplugged(), GetParam());
  world.run_for(100s);
  publish_twenty(start_unplugged());
  world.run_for(1ms);
  EXPECT_EQ(account().delivered(), 20U);
  EXPECT_EQ(close().complete, 1U);
  EXPECT_EQ(receiver().counter("packets_received"), 0U);
}

TEST_P(WithoutARail, ALaterSubscriberJoinsAtOnce) {
  publish_twenty(start_unplugged());
  world.run_for(100s);
  world.subscribe(start_unplugged(), GetParam(), {.options = {.from = From::kOldest}});
  world.run_for(1ms);
  EXPECT_EQ(account().delivered(), 20U);
}

TEST_P(WithoutARail, ANodeThatDeclinedAnInvitationStillSubscribesLater) {
  Process& subscribing = start_unplugged();
  Process& publishing = start_unplugged();
  world.publish(publishing, "other");
  world.run_for(100s);
  world.subscribe(subscribing, GetParam());
  publish_twenty(publishing);
  world.run_for(1ms);
  EXPECT_EQ(consumer().of(producer(1)).delivered(), 20U);
}

TEST_P(WithoutARail, NodesMeetWhoseRailsAreUpButCarryNothing) {
  world.network().drops = [](const Packet&, const Port&) { return true; };
  world.subscribe(world.start(config, {.host = 0}), GetParam());
  publish_twenty(world.start(config, {.host = 0}));
  world.run_for(1ms);
  EXPECT_EQ(account().delivered(), 20U);
  EXPECT_EQ(close().complete, 1U);
}

TEST_P(WithoutARail, ACloseWaitsForASubscriberThatWasStoppedBeforeThePublisherBegan) {
  world.subscribe(start_unplugged(), GetParam());
  world.run_for(1s);
  receiver().pause();
  world.in(3s, [this] { receiver().resume(); });
  publish_twenty(start_unplugged());
  world.run_for(1ms);
  EXPECT_EQ(close().complete, 1U);
  EXPECT_EQ(account().delivered(), 20U);
}

TEST_P(WithoutARail, ASubscriberThatStaysStoppedIsToldOfItsLossAndTheCloseFails) {
  world.subscribe(start_unplugged(), GetParam());
  world.run_for(1s);
  receiver().pause();
  publish_twenty(start_unplugged());
  world.run_for(1ms);
  EXPECT_FALSE(close(7s).ok());
  sender().exit();
  receiver().resume();
  world.run_for(2s);
  EXPECT_EQ(account().lost, 20U);
  EXPECT_EQ(account().state, State::kEnded);
}

TEST_F(WithoutARail, AStoppedSubscriberIsToldOfMoreLostStreamsThanItsSocketHolds) {
  world.subscribe(start_unplugged(), "t.*");
  Process& publishing = start_unplugged();
  world.publish(publishing, "other");
  world.run_for(1s);
  receiver().pause();
  for (int i = 0; i < 40; ++i) {
    Producer& one = world.publish(publishing, "t." + std::to_string(i));
    one.send({});
    world.run_for(1ms);
    one.close(0s);
  }
  world.run_for(1s);
  receiver().resume();
  world.run_for(5s);
  for (int i = 1; i <= 40; ++i) ASSERT_EQ(consumer().of(producer(i)).lost, 1U) << i;
}

TEST_P(WithoutARail, AStoppedStrangerDelaysACloseOnlyForEvictAfterAndHoldsNoMessage) {
  world.subscribe(start_unplugged(), GetParam());
  world.subscribe(start_unplugged(), "unrelated");
  world.run_for(1s);
  receiver(1).pause();
  const Instant born = world.now();
  world.publish(start_unplugged(), "t.a").send({.messages = 1000, .size = 1000});
  ASSERT_TRUE(settles());
  EXPECT_TRUE(close().ok());
  EXPECT_GE(world.now() - born, 5s);
  EXPECT_LT(world.now() - born, 5100ms);
}

TEST_F(Simulation, ASubscriberThatCannotMapTheLogFailsTheCloseEvenIfTheDirectoryNeverNamedIt) {
  world.network().drops = [](const Packet&, const Port&) { return true; };
  world.subscribe(world.start(make_config(), {.host = 0}), "t");
  world.run_for(1s);
  receiver().allocation.failures = 100;
  world.publish(world.start(make_config(), {.host = 0}), "t").send({.messages = 20, .burst = 20});
  world.run_for(20ms);
  ASSERT_EQ(account().delivered(), 0U);
  EXPECT_FALSE(close(100ms).ok());
}

TEST_F(Simulation, AStoppedStrangerDelaysNoCloseWhileARailWorks) {
  world.subscribe(world.start(make_config(), {.host = 0}), "unrelated");
  world.run_for(1s);
  receiver().pause();
  const Instant born = world.now();
  world.publish(world.start(make_config(), {.host = 0}), "t").send({.messages = 1});
  world.run_for(1ms);
  EXPECT_TRUE(close().ok());
  EXPECT_LT(world.now() - born, 300ms);
}

class OtherUsers : public Simulation {
 protected:
  static size_t lines_with(const Process& process, std::string_view text) {
    const auto has_it = [&](const std::string& line) { return line.find(text) != std::string::npos; };
    return std::count_if(process.log().begin(), process.log().end(), has_it);
  }
};

TEST_F(OtherUsers, TakeTheRailsAndBothSaySoOnceUntilOneHasGone) {
  world.subscribe(world.start(make_config(), {.host = 0, .user = 7}), "t");
  world.run_for(100s);
  world.publish(world.start(make_config(), {.host = 0, .user = 8}), "t").send({.messages = 10, .interval = 1s});
  world.run_for(1100ms);
  EXPECT_EQ(lines_with(receiver(), "it runs as user 8"), 1U);
  EXPECT_EQ(lines_with(sender(), "it runs as user 7"), 1U);
  ASSERT_TRUE(settles(10s));
  EXPECT_EQ(account().delivered(), 10U);
  EXPECT_EQ(receiver().counter("local_streams"), 0U);
  EXPECT_EQ(lines_with(receiver(), "shared_memory_refused"), 1U);
  sender().kill();
  world.run_for(1100ms);
  EXPECT_EQ(lines_with(receiver(), "no longer seen"), 1U);
}

}  // namespace
}  // namespace fanfare::sim
