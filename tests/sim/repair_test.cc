#include <sys/resource.h>

#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

constexpr size_t kCrowd = kFullScale ? 1000 : 50;

class Repair : public Simulation {
 protected:
  void connect_crowd(size_t subscribers) {
    rlimit files{};
    ::getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;  // Each node has three event descriptors.
    ::setrlimit(RLIMIT_NOFILE, &files);
    world.network().carries_directory = false;
    connect(make_config({.buffer = 1 << 20}), subscribers);
  }
};

TEST_F(Repair, RecoversTheFirstPackets) {
  world.subscribe(world.start(make_config()), "t");
  world.run_for(1ms);
  drop_data(receiver().port(), [](uint64_t index) { return index < 5; });
  world.publish(world.start(make_config()), "t").send({.messages = 10, .size = kFillsPacket, .burst = 10});
  ASSERT_TRUE(settles());
  EXPECT_EQ(receiver().port().dropped, 5U);
  EXPECT_EQ(account().delivered(), 10U);
  EXPECT_LT(latency(account()), microseconds(1ms + 5 * kRoundTrip));
}

TEST_F(Repair, RecoversTheLastPacketsAndTheHeartbeatAfterThem) {
  connect(make_config());
  world.network().drops = [data = 0, beats = 0](const Packet& packet, const Port&) mutable {
    if (packet.is_new_data()) return ++data > 7;
    return data == 10 && packet.is(wire::Type::kHeartbeat) && ++beats == 1;
  };
  producer().send({.messages = 10, .size = kFillsPacket, .burst = 10});
  ASSERT_TRUE(settles());
  EXPECT_EQ(receiver().port().dropped, 4U);
  EXPECT_EQ(account().delivered(), 10U);
  EXPECT_LT(latency(account()), microseconds(1ms + 5 * kRoundTrip));
  report("a lost tail and heartbeat, us", latency(account()));
}

TEST_F(Repair, ClosesTwoHundredGapsTogether) {
  connect(make_config({.buffer = 8 << 20}));
  const Load load{.messages = 2000, .size = kFillsPacket, .burst = 2000};
  producer().send(load);
  ASSERT_TRUE(settles());
  const int64_t lossless = latency(account());

  drop_data(receiver().port(), [](uint64_t index) { return index % 10 == 9; });
  producer().send(load);
  ASSERT_TRUE(settles());
  EXPECT_EQ(receiver().port().dropped, 200U);
  EXPECT_EQ(account().delivered(), 4000U);
  EXPECT_LT(sender().counter("unicast_repairs"), 240U);
  // The repairs take a tenth more time on the wire, and the burst's own queue lengthens each round trip.
  const Duration round_trip = kRoundTrip + Duration{Link{}.send_queue_bytes * 8000 / Link{}.megabits};
  EXPECT_LT(latency(account()), lossless * 11 / 10 + microseconds(4 * round_trip));
  report("200 gaps in 2,000 packets, added us", latency(account()) - lossless);
}

TEST_F(Repair, AnswersACrowdWithAtMostThreeCopies) {
  connect_crowd(kCrowd);
  world.network().drops = [this](const Packet& packet, const Port&) {
    return packet.is_new_data() && producer().truth().messages.size() == 2;
  };
  producer().send({.messages = 3, .interval = 20us});
  ASSERT_TRUE(settles());
  for (size_t i = 0; i < kCrowd; ++i) {
    ASSERT_EQ(receiver(i).port().dropped, 1U);
    ASSERT_EQ(account(i).delivered(), 3U);
  }
  world.run_for(1ms);
  const uint64_t naks = sender().counter("naks_received");
  world.run_for(200ms);
  EXPECT_EQ(sender().counter("naks_received"), naks);
  EXPECT_LE(naks, 2 * kCrowd);
  const uint64_t copies = sender().counter("unicast_repairs") + sender().counter("multicast_repairs");
  EXPECT_LE(copies, 3U);
  report("copies of a repair for a crowd", copies);
}

TEST_F(Repair, KeepsOneLossySubscriberFromHurtingTheOthers) {
  constexpr uint64_t kBudget = 16 << 20;
  world.network().carries_directory = false;
  connect(make_config({.buffer = 1 << 20, .slow_subscriber = SlowSubscriber::kSkip, .repair_budget = kBudget}), 50);
  const Load load{.messages = kFullScale ? 2000 : 500, .size = 1000, .interval = 25us};
  producer().send(load);
  ASSERT_TRUE(settles());
  const int64_t undisturbed = latency(account(1));

  receiver(0).port().faults.loss = 30;
  const Instant start = world.now();
  producer().send(load);
  ASSERT_TRUE(settles());
  EXPECT_GT(receiver(0).port().dropped, load.messages / 4);
  for (size_t i = 1; i < 50; ++i) {
    ASSERT_EQ(account(i).delivered(), 2 * load.messages);
    ASSERT_EQ(receiver(i).counter("duplicates"), 0U);
    ASSERT_LE(latency(account(i)), undisturbed + 2);  // A repair may be on the wire first.
  }
  EXPECT_GT(sender().counter("repairs_over_budget"), 0U);
  const uint64_t allowed = kBudget / 2 * microseconds(world.now() - start + 2ms) / 1'000'000;
  EXPECT_LE(sender().counter("repair_sent_bytes"), allowed);
}

TEST_F(Repair, CarriesSixMegabytesThroughASmallQueue) {
  constexpr size_t kSize = 6'000'000;
  // A socket buffer of 208 KiB holds 92 such packets, and this receiver is four times slower than the link.
  connect(make_config({.buffer = 32 << 20}), 1, {.link = {.receive_queue = 92}, .packet_time = 2us});
  receiver().port().faults.loss = sender().port().faults.loss = 1;
  producer().send({.size = kSize});
  ASSERT_TRUE(settles());
  EXPECT_EQ(account().delivered(), 1U);
  EXPECT_GT(receiver().port().dropped, 20U);
  const uint64_t traffic = sender().counter("sent_bytes") + receiver().counter("sent_bytes");
  EXPECT_LT(traffic, kSize * 13 / 10);
  report("traffic for 6 MB at 1% loss, percent", traffic * 100 / kSize);
}

TEST_F(Repair, ReportsALongCutAsOneExactLoss) {
  connect(make_config({.slow_subscriber = SlowSubscriber::kSkip}));
  bool cut = false;
  world.network().drops = [&, data = 0](const Packet& packet, const Port&) mutable {
    cut |= packet.is_new_data() && ++data == 25;  // Each message takes seven packets, so this is inside the fourth.
    return cut;
  };
  producer().send({.messages = 100, .size = 10'000, .interval = 1ms});
  world.run_for(50ms + 500us);
  world.network().heal();
  ASSERT_TRUE(settles());
  ASSERT_EQ(account().losses.size(), 1U);
  EXPECT_EQ(account().losses[0].sequence, 4U);
  EXPECT_EQ(account().losses[0].cause, LossCause::kNetwork);
  EXPECT_LT(account().lost, 48U);  // Of those sent during the cut, the log still held the last few.
  EXPECT_EQ(account().delivered() + account().lost, 100U);
  EXPECT_EQ(account().last_delivered, 100U);
}

TEST_F(Repair, StaysPromptWhenHalfOfAllPacketsAreLost) {
  connect(make_config({.buffer = 1 << 20}));
  receiver().port().faults.loss = sender().port().faults.loss = 50;
  producer().send({.messages = 1000, .interval = 1ms});
  ASSERT_TRUE(settles());
  EXPECT_EQ(account().delivered(), 1000U);
  EXPECT_LT(latency(account(), 0.9), 20'000);
  report("p99 at 50% loss each way, us", latency(account(), 0.99));
}

TEST_F(Repair, NeverHappensUnderBestEffort) {
  connect(make_config({.delivery = Delivery::kBestEffort}), 2);
  drop_data(receiver().port(), [](uint64_t index) { return index % 10 == 9; });
  consumer(1).stop_polling();
  producer().send({.messages = 1000, .size = kFillsPacket, .interval = 10us});
  world.run_for(20ms);
  consumer(1).resume_polling();
  ASSERT_TRUE(settles());
  EXPECT_EQ(account().lost, 100U);
  for (const Account::Loss& loss : account().losses) EXPECT_EQ(loss.sequence % 10, 0U);
  EXPECT_GT(account(1).lost, 900U);
  EXPECT_EQ(receiver(0).counter("naks_sent") + receiver(1).counter("naks_sent"), 0U);
  EXPECT_EQ(sender().counter("back_pressured"), 0U);
  EXPECT_TRUE(close().ok());
}

TEST_F(Repair, FollowsALongRoundTripWithoutAStorm) {
  connect(make_config({.buffer = 8 << 20}), 1, {.link = {.delay = 5ms}});
  drop_data(receiver().port(), [](uint64_t index) { return index % 50 == 49; });
  producer().send({.messages = 2000, .size = kFillsPacket, .interval = 200us});
  ASSERT_TRUE(settles());
  EXPECT_EQ(account().delivered(), 2000U);
  EXPECT_EQ(receiver().port().dropped, 40U);
  EXPECT_EQ(receiver().counter("naks_sent"), 40U);
}

class Audience : public Repair, public testing::WithParamInterface<size_t> {};

TEST_P(Audience, CostsThePublisherOnlyItsStatuses) {
  constexpr uint64_t kMessages = 4000;
  const size_t subscribers = GetParam();
  connect_crowd(subscribers);
  const Totals before{{"packets_sent", sender().counter("packets_sent")},
                      {"packets_received", sender().counter("packets_received")},
                      {"received_bytes", sender().counter("received_bytes")}};
  const Duration work = sender().time_rails();
  producer().send({.messages = kMessages, .interval = 5ms, .burst = 100});
  ASSERT_TRUE(settles());

  const auto added = [&](const char* name) { return sender().counter(name) - before.at(name); };
  EXPECT_LT(added("packets_sent"), kMessages / 8 + 8 * subscribers);
  EXPECT_LT(added("packets_received"), 12 * subscribers);
  const std::string size = std::to_string(subscribers) + " subscribers, 4,000 messages in 200 ms: ";
  for (const auto& [name, count] : before) report(size + name, added(name.c_str()));
  report(size + "real ns of the rail for each message", (sender().time_rails() - work).count() / kMessages);
}

INSTANTIATE_TEST_SUITE_P(Sizes, Audience, testing::Values(1, kCrowd));

}  // namespace
}  // namespace fanfare::sim
