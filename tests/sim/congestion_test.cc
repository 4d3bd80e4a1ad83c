// Bottlenecks: switch ports with finite queues, shared by publishers and by TCP.
#include "tests/sim/fixture.h"
#include "tests/support/sim/tcp_flow.h"

namespace fanfare::sim {
namespace {

constexpr uint64_t kDefaultBuffer = 8 << 20;

// At `share` of the rate, headers aside, for as long as anyone looks.
Load load_of(double share, uint64_t megabits, size_t size) {
  const uint64_t burst = std::max<uint64_t>(4000 / size, 1);
  const double nanoseconds = static_cast<double>(burst * size) * 8000 / (share * static_cast<double>(megabits));
  return {
      .messages = 1'000'000'000, .size = size, .interval = Duration{static_cast<int64_t>(nanoseconds)}, .burst = burst};
}

class Congestion : public Simulation {
 protected:
  // Shares of the bottleneck's capacity.
  struct Use {
    double first_transmissions = 0;
    double repairs = 0;
    double delivered = 0;  // Payloads alone.
  };

  static Config config_of(SlowSubscriber policy = SlowSubscriber::kWait, uint64_t buffer = kDefaultBuffer) {
    return make_config({.buffer = buffer, .slow_subscriber = policy});
  }

  Port& narrow(Bottleneck bottleneck, size_t index = 0) {
    receiver(index).port().link.bottleneck = bottleneck;
    return receiver(index).port();
  }

  // Over the time in which the port carries `bytes`.
  Use measure(Port& port, uint64_t bytes, size_t index = 0) {
    const uint64_t first = port.new_data_bytes;
    const uint64_t repairs = port.repair_bytes;
    const uint64_t delivered = receiver(index).counter("delivered_bytes");
    world.run_for(Duration{bytes * 8000 / port.link.bottleneck.megabits});
    const auto share = [&](uint64_t part) { return static_cast<double>(part) / static_cast<double>(bytes); };
    return {share(port.new_data_bytes - first), share(port.repair_bytes - repairs),
            share(receiver(index).counter("delivered_bytes") - delivered)};
  }

  static void expect_good_use(const std::string& what, const Use& use) {
    report(what, std::to_string(use.first_transmissions) + " new, " + std::to_string(use.repairs) + " repairs, " +
                     std::to_string(use.delivered) + " delivered");
    EXPECT_GE(use.first_transmissions, 0.9);
    EXPECT_LE(use.repairs, use.first_transmissions / 10);
  }

  void stop_and_settle() {
    for (Producer& one : world.producers()) one.send({.messages = 1});
    ASSERT_TRUE(settles(20s));
  }
};

struct Overload {
  SlowSubscriber policy;
  size_t size;
  Bottleneck bottleneck;

  std::string name() const {
    return std::string{policy == SlowSubscriber::kWait ? "wait_" : "skip_"} + std::to_string(size) + "B_" +
           std::to_string(bottleneck.megabits) + "Mbit_" + std::to_string(bottleneck.queue_bytes >> 10) + "kB";
  }
};

std::vector<Overload> overloads() {
  std::vector<Overload> all;
  for (const SlowSubscriber policy : {SlowSubscriber::kWait, SlowSubscriber::kSkip}) {
    all.push_back({policy, 20'000, {100, 64 << 10}});
    if (!kFullScale) continue;
    for (const size_t size : {64, 1000, 200'000, 2'000'000}) all.push_back({policy, size, {100, 64 << 10}});
    for (const size_t size : {1000, 2'000'000}) {
      for (const Bottleneck port : {Bottleneck{100, 4 << 20}, {1000, 512 << 10}, {10'000, 64 << 10}})
        all.push_back({policy, size, port});
    }
  }
  return all;
}

class TwiceTheRate : public Congestion, public testing::WithParamInterface<Overload> {};

// The figures include the start, when the window is wide open.
TEST_P(TwiceTheRate, FillsThePortWithFirstTransmissions) {
  const auto [policy, size, bottleneck] = GetParam();
  connect(config_of(policy));
  Port& port = narrow(bottleneck);
  producer().send(load_of(2, bottleneck.megabits, size));
  const Use use = measure(port, size > 100'000 || bottleneck.megabits > 1000 ? 100'000'000 : 30'000'000);
  expect_good_use(GetParam().name(), use);
  EXPECT_GE(use.delivered, size == 64 ? 0.65 : 0.8);
  stop_and_settle();
  if (policy == SlowSubscriber::kWait) {
    EXPECT_EQ(account().lost, 0);
  } else {
    EXPECT_GT(account().lost, 0);
    EXPECT_EQ(sender().counter("back_pressured"), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Congestion, TwiceTheRate, testing::ValuesIn(overloads()),
                         [](const auto& row) { return row.param.name(); });

TEST_F(Congestion, ASlowSubscriberUnderSkipCostsAFastOneNothingAndGetsNoRepairsOnTop) {
  connect(config_of(SlowSubscriber::kSkip), 2);
  Port& port = narrow({100, 64 << 10});
  producer().send(load_of(2, 100, kFillsPacket));
  world.run_for(400ms);
  const Use use = measure(port, 12'000'000);
  report("slow beside fast, delivered", use.delivered);
  EXPECT_EQ(use.repairs, 0);
  EXPECT_GT(sender().counter("repairs_withheld"), 0);
  EXPECT_GE(use.delivered, 0.8);
  stop_and_settle();
  EXPECT_EQ(account(1).lost, 0);
  EXPECT_LT(latency(account(1)), 100);
  EXPECT_GT(account(0).lost, 0);
  EXPECT_EQ(account(0).lost + account(0).delivered(), producer().truth().messages.size());
}

TEST_F(Congestion, ABurstThatOverloadsTheSlowSubscriberIsRepairedAfterwards) {
  connect(config_of(SlowSubscriber::kSkip), 2);
  narrow({100, 64 << 10});
  producer().send({.messages = 2000, .size = kFillsPacket, .burst = 2000});
  ASSERT_TRUE(settles());
  EXPECT_EQ(account(0).lost, 0);
}

class SharedPort : public Congestion, public testing::WithParamInterface<Bottleneck> {};

TEST_P(SharedPort, EightPublishersGetFairShares) {
  const Config config = config_of(SlowSubscriber::kWait, 1 << 20);
  world.subscribe(world.start(config), "t");
  for (int i = 0; i < 8; ++i) world.publish(world.start(config, {.scheduling_jitter = 2us}), "t");
  world.run_for(300ms);
  Port& port = narrow(GetParam());
  for (Producer& one : world.producers()) one.send(load_of(1, GetParam().megabits, kFillsPacket));
  expect_good_use("eight publishers", measure(port, kFullScale ? 120'000'000 : 50'000'000));
  const uint64_t all = receiver().counter("messages_delivered");
  uint64_t least = all;
  for (const Producer& one : world.producers()) least = std::min(least, consumer().of(one).delivered());
  report("least share of a fair one", 8.0 * static_cast<double>(least) / static_cast<double>(all));
  EXPECT_GE(least, all / 16);
}

TEST_P(SharedPort, NeitherAStreamNorTcpStarvesTheOther) {
  connect(config_of());
  Port& port = narrow(GetParam());
  const TcpFlow tcp{world.scheduler(), port};
  producer().send(load_of(2, GetParam().megabits, kFillsPacket));
  const uint64_t bytes = kFullScale ? 200'000'000 : 15'000'000;
  const Use use = measure(port, bytes);
  const double tcp_share = static_cast<double>(tcp.delivered_bytes()) / static_cast<double>(bytes);
  report("beside TCP", std::to_string(use.first_transmissions) + " against " + std::to_string(tcp_share));
  EXPECT_GE(use.first_transmissions, 0.25);
  EXPECT_GE(tcp_share, 0.25);
}

std::vector<Bottleneck> shared_ports() {
  if (!kFullScale) return {{100, 64 << 10}};
  return {{100, 64 << 10}, {100, 512 << 10}, {100, 4 << 20}, {1000, 64 << 10}, {10'000, 64 << 10}};
}

INSTANTIATE_TEST_SUITE_P(Congestion, SharedPort, testing::ValuesIn(shared_ports()), [](const auto& row) {
  return std::to_string(row.param.megabits) + "Mbit_" + std::to_string(row.param.queue_bytes >> 10) + "kB";
});

TEST_F(Congestion, AHundredStreamsOfOneNodeShareItsWindow) {
  const Config config = config_of(SlowSubscriber::kWait, 64 << 10);
  world.subscribe(world.start(config), "t.*");
  Process& publisher = world.start(config);
  for (int i = 0; i < 100; ++i) world.publish(publisher, "t." + std::to_string(i));
  world.run_for(600ms);
  Port& port = narrow({100, 64 << 10});
  for (Producer& one : world.producers()) one.send(load_of(0.02, 100, kFillsPacket));
  world.run_for(500ms);
  expect_good_use("a hundred streams", measure(port, 12'000'000));
}

TEST_F(Congestion, ALateJoinersHistoryDoesNotSwampItsPort) {
  const Config config = config_of();
  world.publish(world.start(config), "t").send({.messages = 3500, .size = kFillsPacket, .burst = 3500});
  world.run_for(300ms);
  world.subscribe(world.start(config, {.link = {.bottleneck = {100, 64 << 10}}}), "t",
                  {.options = {.from = From::kOldest}});
  ASSERT_TRUE(settles(1s));
  EXPECT_EQ(account().delivered(), 3500);
  report("repairs for 3,500 packets of history", sender().counter("unicast_repairs"));
  EXPECT_LT(sender().counter("unicast_repairs"), 6 * 3500);
}

TEST_F(Congestion, TheWindowOpensAgainOnceTheBottleneckIsGone) {
  connect(config_of());
  narrow({100, 64 << 10});
  producer().send(load_of(2, 100, kFillsPacket));
  world.run_for(300ms);
  ASSERT_GT(receiver().counter("congestion_events"), 0);
  narrow({});
  stop_and_settle();
  world.run_for(30s);
  const uint64_t stalls = sender().counter("pacing_stalls");
  producer().send({.messages = 1, .size = kFillsPacket});
  world.run_for(1ms);
  producer().send({.messages = 1500, .size = kFillsPacket, .burst = 1500});
  ASSERT_TRUE(settles());
  EXPECT_EQ(sender().counter("pacing_stalls"), stalls);
}

// A path without a bottleneck that loses packets at random both ways, with the medians of 45 seeds that this same code
// gives in release 1.0's simulator. So it must use nothing that that one lacks.
struct LossyPath {
  int round_trip_us;
  uint64_t loss;
  double p50_us;
  double p99_us;
  double messages_per_ms;
};

uint64_t lossy_seeds() {
  const char* given = std::getenv("FANFARE_LOSSY_SEEDS");
  return given != nullptr ? std::max(std::stoul(given), 1UL) : kFullScale ? 3 : 1;
}

std::vector<LossyPath> lossy_paths() {
  std::vector<LossyPath> all{
      {20, 0, 10, 10, 2052.4}, {20, 1, 10, 40, 2031.5}, {20, 2, 10, 40, 2010.7}, {20, 5, 10, 80, 1838.6}};
  if (!kFullScale) return {all[1]};
  // On a long path one seed differs from another by a tenth, so a few cannot show a twentieth.
  if (lossy_seeds() >= 45)
    all.insert(all.end(), {{1000, 0, 500, 500, 1617.3},
                           {1000, 1, 850, 2681, 1385.9},
                           {1000, 2, 1240, 3201, 1228.4},
                           {1000, 5, 1701, 4451, 954.3}});
  return all;
}

class NoBottleneck : public testing::TestWithParam<LossyPath> {
 protected:
  struct Outcome {
    Account account;
    Duration elapsed;
  };

  static Outcome deliver(uint64_t seed, const Load& load) {
    World world{seed};
    const Config config = make_config({.buffer = kDefaultBuffer});
    const Machine machine{.link = {.delay = GetParam().round_trip_us * 250ns}};
    Consumer& consumer = world.subscribe(world.start(config, machine), "t");
    Producer& producer = world.publish(world.start(config, machine), "t");
    world.run_for(300ms);
    for (Process& process : world.processes()) process.port().faults.loss = GetParam().loss;
    const Instant start = world.now();
    producer.send(load);
    const Account& account = consumer.of(producer);
    EXPECT_TRUE(world.run_until([&] { return account.delivered() == load.messages; }, 20s));
    return {account, account.delivered_at - start};
  }

  // Reports the median and the quartiles, and returns the median's ratio to 1.0's.
  static double ratio(const std::string& what, std::vector<double> figures, double of_1_0) {
    std::ranges::sort(figures);
    const auto quartile = [&](size_t index) { return figures[index * (figures.size() - 1) / 4]; };
    report(what, std::to_string(quartile(2)) + " (" + std::to_string(quartile(1)) + " to " +
                     std::to_string(quartile(3)) + "), " + std::to_string(quartile(2) / of_1_0) + " of 1.0's");
    return quartile(2) / of_1_0;
  }
};

TEST_P(NoBottleneck, LatencyAndThroughputAreWithinATwentiethOfRelease1_0) {
  constexpr uint64_t kFlood = 50'000;
  std::vector<double> p50, p99, rate;
  for (uint64_t seed = 1; seed <= lossy_seeds(); ++seed) {
    const Account paced = deliver(seed, {.messages = 20'000, .interval = 10us}).account;
    p50.push_back(static_cast<double>(latency(paced, 0.5)));
    p99.push_back(static_cast<double>(latency(paced, 0.99)));
    const Duration flood = deliver(seed, {.messages = kFlood, .size = kFillsPacket, .burst = kFlood}).elapsed;
    rate.push_back(kFlood / std::chrono::duration<double, std::milli>{flood}.count());
  }
  EXPECT_LE(ratio("p50, us", p50, GetParam().p50_us), 1.05);
  EXPECT_LE(ratio("p99, us", p99, GetParam().p99_us), 1.05);
  EXPECT_GE(ratio("messages a ms", rate, GetParam().messages_per_ms), 0.95);
}

INSTANTIATE_TEST_SUITE_P(Congestion, NoBottleneck, testing::ValuesIn(lossy_paths()), [](const auto& row) {
  return std::to_string(row.param.round_trip_us) + "us_" + std::to_string(row.param.loss) + "percent";
});

TEST_F(Congestion, RandomLossIsNotTakenForCongestion) {
  connect(config_of(), 1, {.scheduling_jitter = 20us});
  for (Process& process : world.processes()) process.port().faults.loss = 5;
  const uint64_t messages = kFullScale ? 200'000 : 20'000;
  producer().send({.messages = messages, .size = kFillsPacket, .burst = messages});
  ASSERT_TRUE(settles());
  EXPECT_EQ(receiver().counter("congestion_events"), 0);
}

TEST_F(Congestion, PausesOfEitherHostAreNotTakenForAQueue) {
  connect(config_of());
  receiver().port().faults.loss = 2;
  producer().send(load_of(1, 100, kFillsPacket));
  for (int i = 0; i < 300; ++i) {
    (i % 2 == 0 ? sender() : receiver()).hold_rails(3ms);
    world.run_for(3100us);
  }
  stop_and_settle();
  EXPECT_EQ(receiver().counter("congestion_events"), 0);
}

TEST_F(Congestion, AJitteryPathIsNotRepairedForNothing) {
  connect(config_of(), 1, {.link = {.delay = 2ms}});
  for (Process& process : world.processes()) process.port().faults = {.reordering = 100, .jitter = 2ms};
  producer().send({.messages = 4000, .size = kFillsPacket, .interval = 500us});
  ASSERT_TRUE(settles(3s));
  report("repairs of 4,000 reordered packets", sender().counter("unicast_repairs"));
  EXPECT_GT(receiver().counter("reordered_packets"), 500);
  EXPECT_LT(sender().counter("unicast_repairs"), 4000 / 20);

  // Once it keeps order again, a loss is asked for at once.
  for (Process& process : world.processes()) process.port().faults = {};
  world.run_for(10s);
  drop_data(receiver().port(), [](uint64_t index) { return index == 0; });
  producer().send({.messages = 2, .size = kFillsPacket, .burst = 2});
  ASSERT_TRUE(settles());
  EXPECT_LT(microseconds(account().latencies.back()), 3 * 4000 + 20);
}

}  // namespace
}  // namespace fanfare::sim
