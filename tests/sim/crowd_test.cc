// Many nodes at once. FANFARE_CROWD sets how many start together.
#include <cstdlib>

#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

using Crowd = Simulation;

TEST_F(Crowd, AnIdleBusOfThirtyNodesSendsLittle) {
  constexpr int kNodes = 30;
  for (int node = 0; node < kNodes; ++node) world.subscribe(world.start(make_config()), "bus.*");
  for (int node = 0; node < kNodes; ++node) {
    for (int topic = 0; topic < 10; ++topic)
      world.publish(world.processes()[node], "bus." + std::to_string(node) + '_' + std::to_string(topic)).send({});
  }
  const Instant start = world.now();
  const auto has_all = [](Process& process) { return process.counter("messages_delivered") == 10 * kNodes; };
  const auto has_formed = [&] { return std::all_of(world.processes().begin(), world.processes().end(), has_all); };
  while (!has_formed() && world.now() < start + 5s) world.run_for(5ms);
  ASSERT_TRUE(has_formed());
  report("ms until 30 nodes have each other's 10 topics", (world.now() - start) / 1ms);
  world.run_for(8s);
  uint64_t packets = 0;
  world.network().on_send = [&](const Packet&) { ++packets; };
  world.run_for(5s);
  report("packets a second on the idle bus", packets / 5);
  EXPECT_LT(packets / 5, 150);
}

// Each node publishes a topic, and subscribes to the next node's by a wildcard, which needs the directory.
TEST_F(Crowd, StartsTogether) {
  const char* wanted = std::getenv("FANFARE_CROWD");
  const int nodes = wanted != nullptr ? std::stoi(wanted) : 100;
  world.step_limit = UINT64_MAX;
  uint64_t packets = 0;
  world.network().on_send = [&](const Packet&) { ++packets; };
  const Instant start = world.now();
  for (int node = 0; node < nodes; ++node) {
    Process& process = world.start(make_config(), {.control_delay = 1ms, .tables = {.streams = 24, .channels = 8}});
    world.subscribe(process, "n" + std::to_string((node + 1) % nodes) + ".*");
    world.publish(process, "n" + std::to_string(node) + ".state").send({});
    world.run_for(Duration{100ms} / nodes);
  }
  const auto has_formed = [&] {
    for (int node = 0; node < nodes; ++node) {
      if (consumer(node).of(producer((node + 1) % nodes)).state != State::kFollowing) return false;
    }
    return true;
  };
  while (!has_formed() && world.now() < start + 10s) world.run_for(10ms);
  ASSERT_TRUE(has_formed());
  report("ms until " + std::to_string(nodes) + " nodes have formed", (world.now() - start) / 1ms);
  report("packets until then", packets);
  EXPECT_LT(world.now() - start, 2s);
  EXPECT_LT(packets, 100U * nodes);
}

}  // namespace
}  // namespace fanfare::sim
