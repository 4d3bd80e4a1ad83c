// Taking a rail out of service, and putting it back.
#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

std::string refusal_of(Process& process, size_t rail) try {
  process.node().take_rail_out(rail);
  process.after_set_up();
  return "";
} catch (const Error& error) {
  return error.what();
}

class RailOut : public Simulation, public testing::WithParamInterface<std::tuple<Redundancy, Delivery, bool>> {};

// Nothing is repaired for an observer or under best_effort, so they would show any gap.
TEST_P(RailOut, LosesAndDelaysNothingOnEitherRailInTurn) {
  const auto [redundancy, delivery, at_publisher] = GetParam();
  const Config config = make_config({.delivery = delivery}, 2, redundancy);
  world.subscribe(world.start(config), "t", {.options = {.observe = true}});
  world.subscribe(world.start(config), "t");
  world.publish(world.start(config), "t");
  world.run_for(2s);
  producer().send({.messages = 12'000, .interval = 1ms});
  const std::vector<Process*> nodes = at_publisher ? std::vector{&sender()} : std::vector{&receiver(0), &receiver(1)};
  for (const size_t rail : {0, 1}) {
    for (Process* node : nodes) ASSERT_EQ(refusal_of(*node, rail), "");
    world.run_for(400ms);
    world.network().on_send = [&](const Packet& packet) {
      for (const Process* node : nodes) EXPECT_NE(packet.from, &node->port(rail));
    };
    world.run_for(1s);
    for (Process* node : nodes) node->port(rail).set_up(false);
    world.run_for(1s);
    world.network().on_send = nullptr;
    for (Process* node : nodes) {
      node->port(rail).set_up(true);
      node->node().put_rail_back(rail);
      node->after_set_up();
    }
    world.run_for(3s);
  }
  ASSERT_TRUE(settles());
  for (const size_t reader : {0, 1}) {
    EXPECT_EQ(account(reader).delivered(), 12'000);
    EXPECT_LT(latency(account(reader)), 100);
  }
  EXPECT_TRUE(has_logged(*nodes.front(), "rail 0 down: virtual:0: taken out of service"));
  EXPECT_TRUE(has_logged(*nodes.front(), "rail 1 up"));
}

INSTANTIATE_TEST_SUITE_P(Service, RailOut,
                         testing::Combine(testing::Values(Redundancy::kMirror, Redundancy::kFailover),
                                          testing::Values(Delivery::kReliable, Delivery::kBestEffort),
                                          testing::Bool()));

using LastPath = Simulation;

TEST_F(LastPath, IsNeverTakenOut) {
  connect(make_config({}, 2));
  world.run_for(1s);
  EXPECT_NE(refusal_of(sender(), 2).find("there is no rail 2"), std::string::npos);

  receiver().port(1).faults.deaf = true;
  world.run_for(5s);
  EXPECT_NE(refusal_of(sender(), 0).find("the last path to p0"), std::string::npos);
  world.network().heal();
  world.run_for(3s);

  ASSERT_EQ(refusal_of(sender(), 0), "");
  EXPECT_NE(refusal_of(sender(), 1).find("no other rail works"), std::string::npos);
  world.run_for(200ms);
  EXPECT_NE(refusal_of(receiver(), 1).find("the last path to p1"), std::string::npos);
}

}  // namespace
}  // namespace fanfare::sim
