// Whether a loss is put down to the network or to the subscriber's own node.
#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

class Blame : public Simulation {
 protected:
  // The tenth packet of new data on the first rail is lost, and on the second rail all that `second_drops` chooses.
  void send_through_one_drop(const std::function<bool()>& second_drops) {
    world.network().drops = [this, second_drops, index = 0](const Packet& packet, const Port& to) mutable {
      if (&to == &receiver().port(1)) return second_drops();
      return &to == &receiver().port(0) && packet.is_new_data() && ++index == 10;
    };
    producer().send({.messages = 20, .size = kFillsPacket, .interval = 100us});
    ASSERT_TRUE(settles());
    ASSERT_EQ(receiver().port(0).dropped, 1U);
  }

  Config config = make_config({.buffer = 1 << 20, .delivery = Delivery::kBestEffort});
  Config mirrored = make_config({.buffer = 1 << 20, .delivery = Delivery::kBestEffort}, 2);
};

TEST_F(Blame, FallsOnAHandlerThatKeepsItsOwnRailFromBeingPolled) {
  Config driven = make_config({.buffer = 1 << 20, .slow_subscriber = SlowSubscriber::kSkip});
  world.subscribe(world.start(driven), "t");
  world.publish(world.start(driven), "t");
  driven.threading = Threading::kCaller;
  world.subscribe(world.start(driven, {.link = {.receive_queue = 128}}), "t", {.message_time = 500us});
  world.run_for(300ms);
  producer().send({.messages = 5000, .size = 1000, .interval = 100us});
  ASSERT_TRUE(settles(5s));
  ASSERT_GT(receiver(1).counter("receive_drops"), 0U);
  EXPECT_GT(account(1).lost, 0U);
  EXPECT_EQ(receiver(1).counter("lost_slow_subscriber"), account(1).lost);
}

TEST_F(Blame, StaysOnTheNetworkUnderACallerThatKeepsUp) {
  config.threading = Threading::kCaller;
  world.subscribe(world.start(config), "t", {.message_time = 300us});
  world.publish(world.start(config), "t");
  world.run_for(300ms);
  drop_data(receiver().port(), [](uint64_t index) { return index % 100 == 50; });
  producer().send({.messages = 1000, .size = kFillsPacket, .interval = 500us});
  ASSERT_TRUE(settles());
  EXPECT_EQ(receiver().counter("lost_network"), 10U);
  EXPECT_EQ(account().lost, 10U);
}

TEST_F(Blame, FallsOnARailThatWasAwayJustLongEnoughToOverflowASmallQueue) {
  connect(config, 1, {.link = {.receive_queue = 32}});
  producer().send({.messages = 1});
  world.run_for(20us);
  receiver().hold_rails(100us);
  producer().send({.messages = 100, .size = kFillsPacket});
  ASSERT_TRUE(settles());
  ASSERT_GT(account().lost, 0U);
  EXPECT_EQ(receiver().counter("lost_slow_subscriber"), account().lost);
}

TEST_F(Blame, ReturnsToTheNetworkOnceAnOverflowHasShownItsGaps) {
  connect(config, 1, {.link = {.receive_queue = 32}});
  receiver().hold_rails(1ms);
  producer().send({.messages = 100, .size = kFillsPacket});
  ASSERT_TRUE(settles());
  world.run_for(timing::kBusyInterval);
  const uint64_t overflowed = account().lost;
  ASSERT_GT(overflowed, 0U);
  drop_data(receiver().port(), [](uint64_t index) { return index == 5; });
  producer().send({.messages = 10, .size = kFillsPacket, .interval = 100us});
  ASSERT_TRUE(settles());
  EXPECT_EQ(receiver().counter("lost_slow_subscriber"), overflowed);
  EXPECT_EQ(receiver().counter("lost_network"), 1U);
}

TEST_F(Blame, FallsOnANodeThatRefusedTheStreamAtFirst) {
  world.subscribe(world.start(config, {.tables = {.streams = 1}}), "a");
  Consumer& refused = world.subscribe(receiver(), "b");
  world.publish(world.start(config), "a");
  world.run_for(300ms);
  Producer& second = world.publish(sender(), "b");
  second.send({.messages = 10, .interval = 100ms});
  world.run_for(2s);
  ASSERT_TRUE(refused.was_refused(second));
  consumer().leave();
  ASSERT_TRUE(world.run_until([&] { return refused.has_caught_up(second); }, 10s));
  EXPECT_EQ(refused.of(second).lost, 10U);
  EXPECT_EQ(receiver().counter("lost_slow_subscriber"), 10U);
}

TEST_F(Blame, FollowsTheRefusalThatExplainsIt) {
  world.subscribe(world.start(config), "t").stop_polling();
  receiver().allocation.failures = 100;
  world.publish(world.start(config), "t");
  world.run_for(300ms);
  receiver().allocation.failures = 0;
  world.run_for(2s);
  std::vector<EventKind> told;
  consumer().on_event = [&](const Event& event) { told.push_back(event.kind); };
  consumer().resume_polling();
  world.run_for(1ms);
  EXPECT_EQ(told, (std::vector{EventKind::kStreamRefused, EventKind::kStreamStarted}));
}

// Another stream fills the carrier's queue, so only the standby rail hears of the loss.
TEST_F(Blame, FallsOnAPausedNodeWhoseCarrierDroppedEveryPacketOfAStream) {
  const Config standby =
      make_config({.buffer = 64 << 10, .slow_subscriber = SlowSubscriber::kSkip}, 2, Redundancy::kFailover);
  connect(standby, 1, {.link = {.receive_queue = 64}});
  Producer& other = world.publish(world.start(standby), "t");
  world.run_for(300ms);
  producer().send({.messages = 1});
  world.run_for(250ms);
  receiver().pause();
  for (Producer* one : {&other, &producer()}) {
    one->send({.messages = 100, .size = kFillsPacket, .burst = 100});
    world.run_for(20ms);
  }
  receiver().resume();
  ASSERT_TRUE(settles());
  EXPECT_GT(account().lost, 0U);
  EXPECT_EQ(receiver().counter("lost_network"), 0U);
}

// The node had joined no group for the stream, so its rail never saw the packets.
TEST_F(Blame, FallsOnANodeThatHadNoRoomForTheChannelAtFirst) {
  world.subscribe(world.start(config, {.tables = {.channels = 1}}), "t.*");
  world.publish(world.start(config), "t.first");
  world.run_for(300ms);
  Producer& second = world.publish(sender(), "t.second");
  second.send({.messages = 10, .interval = 100ms});
  world.run_for(2s);
  ASSERT_TRUE(consumer().was_refused(second));
  producer().close();
  ASSERT_TRUE(world.run_until([&] { return consumer().has_caught_up(second); }, 10s));
  EXPECT_EQ(consumer().of(second).lost, 10U);
  EXPECT_EQ(receiver().counter("lost_slow_subscriber"), 10U);
}

TEST_F(Blame, FallsOnAnotherRailsThreadThatHasTheBytesAndCannotRun) {
  connect(mirrored);
  producer().send({.messages = 1});
  ASSERT_TRUE(settles());
  receiver().hold_rail(1, 20ms);
  send_through_one_drop([] { return false; });
  EXPECT_EQ(account().lost, 1U);
  EXPECT_EQ(receiver().counter("lost_slow_subscriber"), 1U);
}

// Nothing arrives to wake the second rail, so only a probe shows that its thread can run.
TEST_F(Blame, StaysOnTheNetworkWhenTheOtherRailHasJustFailed) {
  connect(mirrored);
  producer().send({.messages = 1});
  ASSERT_TRUE(settles());
  world.run_for(1ms);
  send_through_one_drop([] { return true; });
  EXPECT_EQ(account().lost, 1U);
  EXPECT_EQ(receiver().counter("lost_network"), 1U);
}

// Neither rail has carried anything lately, so a thread that cannot run explains nothing.
TEST_F(Blame, StaysOnTheNetworkAfterAnOutageOfEveryRail) {
  connect(mirrored);
  world.network().drops = [](const Packet&, const Port&) { return true; };
  producer().send({.messages = 10, .size = kFillsPacket, .interval = 5ms});
  world.run_for(60ms);
  world.network().drops = [this](const Packet&, const Port& to) { return &to == &receiver().port(1); };
  receiver().hold_rail(1, 20ms);
  producer().send({.messages = 1});
  ASSERT_TRUE(settles());
  EXPECT_EQ(receiver().counter("lost_network"), 10U);
}

TEST_F(Blame, HasNoLossToPlaceWhileASlowerRailBringsTheBytes) {
  connect(mirrored, 1, {.link = {.delay = 500us}});
  receiver().port(1).link.delay = 3ms;  // Past the grace, but within it and a round trip.
  producer().send({.messages = 1});
  world.run_for(10ms);
  send_through_one_drop([] { return false; });
  EXPECT_EQ(account().lost, 0U);
}

// As under a caller that drives both rails, goes away just after the gap has shown, and returns to the first rail
// first.
TEST_F(Blame, HasNoLossToPlaceWhenBothRailsWereAwayAndTheSecondHasTheBytes) {
  connect(mirrored);
  receiver().port(1).link.delay = 1ms;
  drop_data(receiver().port(0), [](uint64_t index) { return index == 1; });
  producer().send({.messages = 3, .size = kFillsPacket});
  ASSERT_TRUE(world.run_until([this] { return receiver().counter("gaps") == 1; }, 1ms));
  receiver().hold_rail(0, 5ms);
  receiver().hold_rail(1, 5ms + 10us);
  ASSERT_TRUE(settles());
  EXPECT_EQ(account().lost, 0U);
}

}  // namespace
}  // namespace fanfare::sim
