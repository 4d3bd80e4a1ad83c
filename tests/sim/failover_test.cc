#include <array>

#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

constexpr Load kSteady{.messages = 2000, .interval = 50us};

std::string name_of(Redundancy redundancy) {
  return std::array{"mirror", "failover", "balance"}[static_cast<size_t>(redundancy)];
}

struct RailFault {
  const char* name;
  void (*strike)(Port& publisher, Port& subscriber);
};

constexpr std::array kRailFaults{
    RailFault{"PublisherPortDown", [](Port& publisher, Port&) { publisher.set_up(false); }},
    RailFault{"SubscriberPortDown", [](Port&, Port& subscriber) { subscriber.set_up(false); }},
    RailFault{"DataDropped", [](Port& publisher, Port&) { publisher.faults.mute = true; }},
    RailFault{"RepliesDropped", [](Port& publisher, Port&) { publisher.faults.deaf = true; }},
    RailFault{"BothDropped", [](Port& publisher, Port&) { publisher.faults.deaf = publisher.faults.mute = true; }},
    RailFault{"RepliesAndSomeDataDropped",
              [](Port& publisher, Port& subscriber) {
                publisher.faults.deaf = true;
                subscriber.faults.loss = 5;
              }},
};

class MidStream : public Simulation, public testing::WithParamInterface<std::tuple<Redundancy, RailFault>> {};

TEST_P(MidStream, LosesNothingAndHardlyPauses) {
  const auto& [redundancy, fault] = GetParam();
  connect(make_config({}, 2, redundancy), 2, {.link = {.receive_queue = 128}});
  producer().send(kSteady);
  world.run_for(20ms);
  fault.strike(sender().port(0), receiver().port(0));
  ASSERT_TRUE(settles());
  EXPECT_GT(sender().port(0).dropped + receiver().port(0).dropped + sender().counter("rail_failures"), 0U);
  EXPECT_EQ(account(0).delivered(), kSteady.messages);
  EXPECT_EQ(account(1).delivered(), kSteady.messages);

  const int64_t pause = microseconds(std::max(account(0).longest_pause, account(1).longest_pause) - kSteady.interval);
  EXPECT_LT(pause, redundancy == Redundancy::kMirror ? 2 : 10'000);
  EXPECT_TRUE(close().ok());
  report(name_of(redundancy) + ", " + fault.name + ", pause in us", pause);
}

INSTANTIATE_TEST_SUITE_P(
    Faults, MidStream,
    testing::Combine(testing::Values(Redundancy::kMirror, Redundancy::kFailover, Redundancy::kBalance),
                     testing::ValuesIn(kRailFaults)),
    [](const auto& test) { return name_of(std::get<0>(test.param)) + "_" + std::get<1>(test.param).name; });

class Rails : public Simulation {
 protected:
  // The first rail's share of the data that all publishers send in the next 100 ms.
  uint64_t percent_on_first_rail() {
    const auto sent = [this](int rail) { return sender().counter("data_sent_bytes", rail); };
    const std::array before{sent(0), sent(1)};
    for (Producer& one : world.producers()) one.send({.messages = 100, .interval = 1ms});
    EXPECT_TRUE(settles());
    return 100 * (sent(0) - before[0]) / (sent(0) - before[0] + sent(1) - before[1]);
  }
};

TEST_F(Rails, MirrorFillsOneRailsGapsFromTheOtherWithoutNaks) {
  connect(make_config({}, 2));
  receiver().port(1).link.delay += 200us;
  world.network().drops = [](const Packet& packet, const Port& to) {
    return packet.is_new_data() && packet.read<wire::DataHeader>().number % 10 == 3 + 4 * to.rail();
  };
  producer().send(kSteady);
  ASSERT_TRUE(settles());
  EXPECT_EQ(receiver().port(0).dropped + receiver().port(1).dropped, 400U);
  EXPECT_EQ(account().delivered(), kSteady.messages);
  EXPECT_LE(receiver().counter("naks_sent"), 2U);
  report("NAKs for 400 packets lost on skewed mirrors", receiver().counter("naks_sent"));
}

TEST_F(Rails, BalanceSharesEightChannelsBeforeAndAfterAFailure) {
  const Config config = make_config({}, 2, Redundancy::kBalance);
  Process& publishing = world.start(config);
  world.subscribe(world.start(config), "t.*");
  for (int channel = 0; channel < 8; ++channel) world.publish(publishing, "t." + std::to_string(channel));
  world.run_for(300ms);
  EXPECT_EQ(percent_on_first_rail(), 50U);
  sender().port(0).set_up(false);
  EXPECT_EQ(percent_on_first_rail(), 0U);
  sender().port(0).set_up(true);
  world.run_for(4s);
  EXPECT_EQ(percent_on_first_rail(), 50U);

  receiver().port(1).faults.deaf = true;
  EXPECT_GT(percent_on_first_rail(), 60U);
  world.network().heal();
  world.run_for(4s);
  EXPECT_EQ(percent_on_first_rail(), 50U);
  for (const Producer& one : world.producers()) EXPECT_EQ(consumer().of(one).delivered(), 500U);
}

class FlappingPort : public Rails, public testing::WithParamInterface<bool> {};

TEST_P(FlappingPort, MovesTheTrafficOnceAndGetsItBack) {
  connect(make_config({}, 2, Redundancy::kFailover), 1, {.link = {.join_time = 5ms}});
  Port& port = (GetParam() ? sender() : receiver()).port(0);
  producer().send({.messages = 4000, .interval = 1ms});
  for (int change = 0; change < 40; ++change) {
    port.set_up(change % 2 == 1);
    world.run_for(100ms);
  }
  ASSERT_TRUE(settles());
  EXPECT_EQ(sender().counter("rail_failures") + receiver().counter("rail_failures"), 20U);
  EXPECT_EQ(sender().counter("failovers"), 1U);
  EXPECT_EQ(account().delivered(), 4000U);
  EXPECT_LT(microseconds(account().longest_pause), 10'000);
  world.run_for(4s);
  EXPECT_EQ(percent_on_first_rail(), 100U);
}

INSTANTIATE_TEST_SUITE_P(OfPublisher, FlappingPort, testing::Bool());

TEST_F(Rails, APortThatWasDownAtTheStartCarriesTrafficOnceUp) {
  const Config config = make_config({}, 2, Redundancy::kFailover);
  world.subscribe(world.start(config), "t");
  Process& publishing = world.start(config);
  publishing.port(0).set_up(false);
  world.publish(publishing, "t");
  EXPECT_EQ(percent_on_first_rail(), 0U);
  sender().port(0).set_up(true);
  world.run_for(4s);
  EXPECT_EQ(percent_on_first_rail(), 100U);
  EXPECT_EQ(account().delivered(), 200U);
}

TEST_F(Rails, AStandbyCountsNoGapsWithoutAFault) {
  connect(make_config({}, 2, Redundancy::kFailover));
  receiver().port(0).link.delay += 200us;
  producer().send(kSteady);
  ASSERT_TRUE(settles());
  EXPECT_EQ(receiver().counter("gaps") + sender().counter("failovers"), 0U);
}

TEST_F(Rails, AnIdleStandbyThatDiesIsReported) {
  connect(make_config({}, 2, Redundancy::kFailover));
  world.run_for(2s);
  sender().port(1).faults.mute = true;
  ASSERT_TRUE(world.run_until([this] { return consumer().first(EventKind::kRailDown) != nullptr; }, 10s));
  EXPECT_TRUE(consumer().first(EventKind::kRailDown)->text.starts_with("virtual:1"));

  sender().port(1).set_up(false);
  world.run_for(1ms);
  producer().read_events();
  EXPECT_NE(producer().first(EventKind::kRailDown), nullptr);
  EXPECT_EQ(sender().counter("rail_failures", 1), 1U);
}

class Blackout : public Simulation, public testing::WithParamInterface<std::tuple<Redundancy, bool>> {
 protected:
  void cut_every_rail_for_two_seconds(SlowSubscriber policy) {
    const auto [redundancy, at_publisher] = GetParam();
    connect(make_config({.slow_subscriber = policy}, 2, redundancy));
    producer().send({.messages = 2500, .size = 1000, .interval = 1ms});
    world.run_for(100ms + 500us);
    for (size_t rail = 0; rail < 2; ++rail) (at_publisher ? sender() : receiver()).port(rail).set_up(false);
    world.run_for(2s);
    EXPECT_EQ(account().delivered(), 101U);
    world.network().heal();
    ASSERT_TRUE(settles(3s));
  }
};

TEST_P(Blackout, LosesNothingUnderWait) {
  cut_every_rail_for_two_seconds(SlowSubscriber::kWait);
  EXPECT_EQ(account().delivered(), 2500U);
}

TEST_P(Blackout, RepairsWhatTheLogHoldsUnderSkip) {
  cut_every_rail_for_two_seconds(SlowSubscriber::kSkip);
  ASSERT_EQ(account().losses.size(), 1U);
  EXPECT_EQ(account().losses[0].sequence, 102U);
  EXPECT_NEAR(static_cast<double>(account().lost), 2000 - 44, 8);  // The log keeps 44 such messages.
}

INSTANTIATE_TEST_SUITE_P(Modes, Blackout,
                         testing::Combine(testing::Values(Redundancy::kMirror, Redundancy::kFailover),
                                          testing::Bool()));

}  // namespace
}  // namespace fanfare::sim
