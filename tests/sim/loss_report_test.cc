// Losses that must be told, with the right range, and to the publisher too.
#include "middleware/wire/record.h"
#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

class LossReport : public Simulation {
 protected:
  struct Polled {
    std::vector<Sequence> messages;
    std::vector<Account::Loss> losses;
  };

  // For a subscriber that the test drives itself.
  Polled poll_for(Subscriber& subscriber, Duration time) {
    Polled polled;
    for (const Instant end = world.now() + time; world.now() < end; world.run_for(100us)) {
      subscriber.poll([&](const Message& message) { polled.messages.push_back(message.sequence()); },
                      [&](const Event& event) {
                        if (event.kind == EventKind::kLoss)
                          polled.losses.push_back({event.sequence, event.count, event.cause});
                      });
      for (Process& process : world.processes()) process.after_set_up();
    }
    return polled;
  }

  Config config = make_config({.slow_subscriber = SlowSubscriber::kSkip});
};

class Jump : public LossReport, public testing::WithParamInterface<std::tuple<uint32_t, size_t>> {
 protected:
  void SetUp() override {
    config = make_config({.slow_subscriber = SlowSubscriber::kSkip}, std::get<1>(GetParam()));
    Process& subscribing = world.start(config, {.host = std::get<0>(GetParam())});
    subscriber = subscribing.node().subscriber("t");
    subscribing.after_set_up();
    world.publish(world.start(config, {.host = 0}), "t");
    world.run_for(300ms);
  }

  std::optional<Subscriber> subscriber;
};

TEST_P(Jump, LandsOnTheNewestMessageHoweverFarThatIs) {
  producer().send({.messages = 1000, .size = 1000, .interval = 100us});
  world.run_for(200ms);
  EXPECT_EQ(subscriber->jump_to_newest(), 999U);
  const Polled polled = poll_for(*subscriber, 10ms);
  EXPECT_EQ(polled.messages, std::vector<Sequence>{1000});
  ASSERT_EQ(polled.losses.size(), 1U);
  EXPECT_EQ(polled.losses[0].count, 999U);
  EXPECT_EQ(polled.losses[0].cause, LossCause::kPassedOver);
  EXPECT_TRUE(close().ok());
}

TEST_P(Jump, AtEveryRarePollStillDelivers) {
  producer().send({.messages = 10'000, .size = 1000, .interval = 100us});
  size_t delivered = 0;
  for (int poll = 0; poll < 10; ++poll) {
    world.run_for(50ms);
    subscriber->jump_to_newest();
    delivered += subscriber->poll([](const Message&) {});
  }
  EXPECT_GE(delivered, 5U);
}

INSTANTIATE_TEST_SUITE_P(HostsAndRails, Jump, testing::Combine(testing::Values(0, 1), testing::Values(1, 2)));

TEST_F(LossReport, AJumpStaysWithinWhatHasArrivedWhereNothingIsRepaired) {
  config.topics[0].delivery = Delivery::kBestEffort;
  Subscriber subscriber = world.start(config).node().subscriber("t");
  world.publish(world.start(config), "t");
  poll_for(subscriber, 300ms);
  producer().send({.messages = 1000, .size = 1000, .interval = 100us});
  world.run_for(200ms);
  EXPECT_EQ(subscriber.jump_to_newest(), 63U);
  EXPECT_EQ(poll_for(subscriber, 10ms).messages, std::vector<Sequence>{64});
}

TEST_F(LossReport, ReachesTheCloseAtOnceAlthoughTheSubscriberHasNotPolled) {
  for (const size_t rails : {1, 2}) {
    const std::string topic = "t" + std::to_string(rails);
    config = make_config({.lifespan = 1ms}, rails);
    world.subscribe(world.start(config), topic).stop_polling();
    Producer& made = world.publish(world.start(config), topic);
    world.run_for(300ms);
    world.network().drops = [](const Packet& packet, const Port&) { return packet.is(wire::Type::kData); };
    made.send({.messages = 1});
    world.run_for(10ms);
    made.close(200ms);
    world.run_for(201ms);
    EXPECT_TRUE(made.drained_in_time()) << rails;
    EXPECT_EQ(made.result().value().lost, 1U) << rails;
  }
}

TEST_F(LossReport, AnOvertakenHeartbeatRepeatsNothingToASubscriberThatComesBack) {
  std::vector<std::byte> overtaken;
  world.network().on_send = [&](const Packet& packet) {
    if (packet.is(wire::Type::kHeartbeat) && overtaken.empty()) overtaken = packet.bytes;
  };
  connect(config);
  world.network().on_send = nullptr;
  producer().send({.messages = 1});
  ASSERT_TRUE(settles());
  consumer().leave();
  world.run_for(1ms);
  world.subscribe(receiver(), "t");
  sender().port().inject(receiver().port(), overtaken);
  world.run_for(100ms);
  EXPECT_EQ(account(1).start, 2U);
}

// The subscriber copies 8 KiB at its first poll, and the log then drops less than that.
TEST_F(LossReport, IsNoneForALocalReaderThatHasCopiedWhatTheLogDropped) {
  Process& subscribing = world.start(config, {.host = 0});
  Subscriber subscriber = subscribing.node().subscriber("t");
  world.publish(world.start(config, {.host = 0}), "t");
  poll_for(subscriber, 300ms);
  producer().send({.messages = 10, .size = 1000});
  world.run_for(1ms);
  ASSERT_EQ(subscriber.poll([](const Message&) {}, [](const Event&) {}, 1), 1U);
  world.subscribe(subscribing, "t", {.options = {.from = From::kOldest, .observe = true}}).stop_polling();
  world.run_for(1ms);
  producer().send({.messages = 40, .size = 1000, .interval = 100us});
  world.run_for(10ms);
  EXPECT_TRUE(close().ok());

  const Polled polled = poll_for(subscriber, 1ms);
  EXPECT_EQ(polled.messages.size(), 49U);
  consumer().resume_polling();
  world.run_for(1ms);
  EXPECT_GT(account().start + account().lost, 2U) << "the log had kept message two";
}

TEST_F(LossReport, ReachesALateLocalReaderThatTheCloseCountedAsLapped) {
  world.publish(world.start(config, {.host = 0}), "t").send({.messages = 1});
  world.run_for(300ms);
  world.subscribe(world.start(config, {.host = 0}), "t").stop_polling();
  world.run_for(100ms);
  producer().send({.messages = 200, .size = 1000, .interval = 100us});
  world.run_for(30ms);
  EXPECT_EQ(close().lost, 1U);
  consumer().resume_polling();
  world.run_for(10ms);
  EXPECT_EQ(account().start, 2U);
  EXPECT_GT(account().lost, 0U);
  EXPECT_EQ(account().lost + account().delivered(), 200U);
}

TEST_F(LossReport, CoversTheHistoryThatAnObserverCannotFetch) {
  world.publish(world.start(config), "t").send({.messages = 10});
  world.run_for(300ms);
  world.subscribe(world.start(config), "t", {.options = {.from = From::kOldest, .observe = true}});
  world.run_for(1s);
  EXPECT_EQ(account().start, 1U);
  EXPECT_EQ(account().lost, 10U);
}

TEST_F(LossReport, CoversTheHistoryOfATopicAddedOnAFollowedChannel) {
  config = make_config({.pattern = "md.*", .channels = 1});
  Node& node = world.start(config).node();
  Publisher publisher = node.publisher("md.*");
  for (const char* topic : {"md.a", "md.b", "md.a", "md.b", "md.a"})
    ASSERT_EQ(publisher.topic(topic).publish("x"), Status::kOk);
  world.run_for(1ms);
  for (const From from : {From::kOldest, From::kLive}) {
    Subscriber subscriber = node.subscriber("md.a", {.from = from});
    EXPECT_EQ(poll_for(subscriber, 5ms).messages.size(), from == From::kOldest ? 3U : 0U);
    subscriber.subscribe("md.never_published");
    EXPECT_TRUE(poll_for(subscriber, 1ms).losses.empty());
    subscriber.subscribe("md.b");
    const Polled polled = poll_for(subscriber, 1ms);
    ASSERT_EQ(polled.losses.size(), from == From::kOldest ? 1U : 0U);
    if (from != From::kOldest) continue;
    EXPECT_EQ(polled.losses[0].sequence, 2U);
    EXPECT_EQ(polled.losses[0].count, 3U);
    EXPECT_EQ(polled.losses[0].cause, LossCause::kPassedOver);
  }
}

TEST_F(LossReport, CoversARecordWhosePayloadIsMisaligned) {
  connect(config);
  Port& stray = world.network().add_port(0, {});
  world.network().drops = [&, index = 0](const Packet& packet, const Port&) mutable {
    if (packet.from == &stray || !packet.is_new_data() || index++ != 1) return false;
    std::vector<std::byte> bytes = packet.bytes;
    wire::store<uint16_t>(bytes.data() + sizeof(wire::DataHeader) + offsetof(wire::RecordHeader, payload_offset), 19);
    stray.inject(receiver().port(), bytes);
    return true;
  };
  consumer().ignore_causes();
  producer().send({.messages = 3, .interval = 1ms});
  ASSERT_TRUE(settles());
  EXPECT_EQ(account().delivered(), 2U);
  EXPECT_EQ(account().lost, 1U);
  EXPECT_EQ(receiver().counter("malformed_records"), 1U);
}

// The first rail brings no data, and gives up all that the log has dropped. That only moves a late joiner's start,
// until the slower second rail brings the first few messages after all. Then the rest are a loss, and the close must
// say so.
TEST_F(LossReport, ReachesTheCloseWhenOnlyTwoRailsTogetherShowIt) {
  config = make_config({.slow_subscriber = SlowSubscriber::kSkip}, 2);
  connect(config);
  producer().send({.messages = 10, .size = 1000});
  world.run_for(1ms);
  world.subscribe(world.start(config), "t").stop_polling();
  receiver(1).port(1).link.delay = 100ms;
  bool probed = false;
  world.network().on_send = [&](const Packet& packet) {
    probed |= packet.from == &receiver(1).port() && packet.is(wire::Type::kStatus);
  };
  ASSERT_TRUE(world.run_until([&] { return probed; }, 1s));
  world.network().on_send = nullptr;
  world.network().drops = [this, index = 0](const Packet& packet, const Port& to) mutable {
    return packet.is(wire::Type::kData) &&
           (&to == &receiver(1).port(0) || (&to == &receiver(1).port(1) && index++ >= 5));
  };
  producer().send({.messages = 200, .size = 1000, .interval = 100us});
  world.run_for(300ms);
  world.network().heal();
  consumer(1).resume_polling();
  ASSERT_TRUE(settles());
  ASSERT_EQ(account().lost, 0U);
  ASSERT_EQ(account(1).start, 11U);
  ASSERT_EQ(account(1).losses.at(0).sequence, 16U);
  EXPECT_EQ(close().lost, 1U);
}

}  // namespace
}  // namespace fanfare::sim
