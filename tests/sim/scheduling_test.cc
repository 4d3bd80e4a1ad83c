#include "middleware/rail/egress.h"
#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

using Scheduling = Simulation;

TEST_F(Scheduling, AnImuSampleOvertakesSixCameras) {
  constexpr uint64_t kFrames = kFullScale ? 4 : 1;
  Config config = make_config({.pattern = "imu", .priority = Priority::kHigh});
  config.topics.push_back({.pattern = "camera.*",
                           .buffer = 32 << 20,
                           .slow_subscriber = SlowSubscriber::kSkip,
                           .priority = Priority::kLow});
  const Machine machine{.link = {.send_queue_bytes = 4 << 20}};
  Process& vehicle = world.start(config, machine);
  Process& fusion = world.start(config, machine);
  world.subscribe(fusion, "imu");
  world.subscribe(fusion, "camera.*");
  world.publish(vehicle, "imu");
  for (int camera = 0; camera < 6; ++camera) world.publish(vehicle, "camera." + std::to_string(camera));
  world.run_for(300ms);

  // Ten times a real IMU's rate, so that a few frames give enough samples for a p99.9.
  producer().send({.messages = 333 * kFrames, .size = 128, .interval = 100us});
  for (size_t camera = 1; camera <= 6; ++camera) {
    producer(camera).send({.messages = kFrames, .size = 6'000'000, .interval = 33'333us});
  }
  ASSERT_TRUE(settles());
  for (size_t camera = 1; camera <= 6; ++camera) {
    EXPECT_EQ(consumer(1).of(producer(camera)).delivered(), kFrames);
    EXPECT_LT(latency(consumer(1).of(producer(camera))), 14'000);  // Six frames fill the link for 12.4 ms.
  }
  EXPECT_LT(latency(account(), 0.999), 200);
  report("IMU p99.9 beside six cameras, us", latency(account(), 0.999));
}

TEST_F(Scheduling, RateLimitPacesAChannel) {
  connect(make_config({.buffer = 8 << 20, .rate_limit = 100'000'000}));
  producer().send({.size = 2'000'000});
  for (uint64_t elapsed = 1; elapsed < 20; ++elapsed) {
    world.run_for(1ms);
    EXPECT_NEAR(static_cast<double>(sender().counter("data_sent_bytes")), 1e5 * static_cast<double>(elapsed), 3e4);
  }
  ASSERT_TRUE(settles(2ms));
}

TEST_F(Scheduling, PacedBurstsNeedNoHeartbeatsBetweenThemAndALostTailIsStillRepairedInTime) {
  connect(make_config({.buffer = 8 << 20, .rate_limit = 100'000'000}));
  const uint64_t before = sender().counter("heartbeats_sent");
  drop_data(receiver().port(), [](uint64_t index) { return index % 7 == 0; });
  producer().send({.size = 2'000'000});
  world.run_for(19ms);
  EXPECT_LE(sender().counter("heartbeats_sent"), before + 1);
  ASSERT_TRUE(settles(2ms));
}

TEST_F(Scheduling, ALonePacketThatLeavesShowsThatAStuckQueueMovesAgain) {
  Port& port = world.network().add_port(0, {.send_queue_bytes = 0});
  const std::unique_ptr<Transport> transport = port.open();
  Counters counters;
  Egress egress{*transport, {}, 1024, counters};
  const auto add_packet = [&] { egress.outbox().add_control(Destination::of_group(0), wire::Type::kDirectory, {}); };
  add_packet();
  egress.flush(world.now());
  egress.flush(world.now() + 1s);
  ASSERT_TRUE(egress.stuck());
  port.link.send_queue_bytes = 1 << 20;
  add_packet();
  egress.flush_lone(world.now() + 1s);
  EXPECT_FALSE(egress.stuck());
}

TEST_F(Scheduling, AStaleFrameExpiresAndTheNextIsOnTime) {
  connect(make_config({.buffer = 8 << 20, .slow_subscriber = SlowSubscriber::kSkip, .lifespan = 30ms}));
  world.network().drops = [](const Packet& packet, const Port&) {
    if (!packet.is(wire::Type::kData)) return false;
    const Position position = packet.read<wire::DataHeader>().position;
    return position > 1'500'000 && position < 1'510'000;
  };
  producer().send({.messages = 4, .size = 1'000'000, .interval = 33ms});
  world.run_for(65ms);
  const uint64_t repairs = sender().counter("unicast_repairs");
  EXPECT_GT(repairs, 0U);
  ASSERT_TRUE(settles());
  EXPECT_EQ(sender().counter("unicast_repairs"), repairs);
  ASSERT_EQ(account().losses.size(), 1U);
  EXPECT_EQ(account().losses[0].sequence, 2U);
  EXPECT_EQ(account().losses[0].cause, LossCause::kExpired);
  EXPECT_EQ(account().delivered(), 3U);
  EXPECT_LE(account().latencies[1], account().latencies[0] + 1us);
}

TEST_F(Scheduling, IdleChannelsShareTheirHeartbeatsAndStatuses) {
  constexpr uint32_t kChannels = kFullScale ? 1000 : 200;
  Config config = make_config({.pattern = "idle.*", .channels = kChannels});
  config.groups = 8;
  world.network().carries_directory = false;
  Process& publishing = world.start(config);
  Process& subscribing = world.start(config);
  const Subscriber subscriber = subscribing.node().subscriber("idle.*");
  const Publisher publisher = publishing.node().publisher("idle.*");
  subscribing.after_set_up();
  publishing.after_set_up();
  world.run_for(3s);

  const uint64_t heartbeats_before = publishing.counter("heartbeats_sent");
  const uint64_t statuses_before = publishing.counter("statuses_received");
  std::map<bool, uint64_t> packets;
  world.network().on_send = [&](const Packet& packet) { ++packets[packet.multicast]; };
  world.run_for(2s);
  EXPECT_EQ(publishing.counter("heartbeats_sent") - heartbeats_before, 4 * kChannels);
  EXPECT_EQ(publishing.counter("statuses_received") - statuses_before, 2 * kChannels);
  EXPECT_LT(packets[true], 4 * kChannels / 8);
  EXPECT_LT(packets[false], 2 * kChannels / 8);
  report("packets a second for " + std::to_string(kChannels) + " idle channels", (packets[true] + packets[false]) / 2);
}

}  // namespace
}  // namespace fanfare::sim
