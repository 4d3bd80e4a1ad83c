// What `memory_limit` counts, and when a stream gives it back.
#include "middleware/control/stream_memory.h"
#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

class Memory : public Simulation {
 protected:
  static constexpr uint64_t kBuffer = 1 << 20;

  Config config = make_config({.buffer = kBuffer});
};

TEST_F(Memory, CountsALogOnceForANodeAndItsHeapForEachUser) {
  world.publish(world.start(config, {.host = 0}), "t");
  EXPECT_EQ(sender().memory_used(), kBuffer + stream_memory::of_publisher(1));
  Process& other = world.start(config, {.host = 0});
  for (Process* process : {&other, &other, &sender()}) world.subscribe(*process, "t");
  world.run_for(300ms);
  const uint64_t reader = stream_memory::of_local_reader(kBuffer, false);
  EXPECT_EQ(other.memory_used(), kBuffer + 2 * reader);
  EXPECT_EQ(sender().memory_used(),
            kBuffer + stream_memory::of_publisher(1) + reader + 3 * stream_memory::kForSubscriber);
  close();
  world.run_for(100ms);
  EXPECT_EQ(other.memory_used(), 0U);
  EXPECT_EQ(sender().memory_used(), 0U);
}

TEST_F(Memory, OfASubscriberThatHasLeftComesBack) {
  connect(config);
  consumer().leave();
  world.run_for(5s);
  EXPECT_EQ(sender().memory_used(), kBuffer + stream_memory::of_publisher(1));
}

TEST_F(Memory, RefusesLogsPastTheLimitWhileClosedOnesAreUnread) {
  Config limited = config;
  limited.memory_limit = 3 * kBuffer;
  world.subscribe(world.start(limited, {.host = 0}), "t").stop_polling();
  Process& publishing = world.start(config, {.host = 0});
  for (int count = 0; count < 4; ++count) {
    Producer& made = world.publish(publishing, "t");
    made.send({.messages = 1});
    world.run_for(10ms);
    made.close(300ms);
    world.run_for(1s);
    EXPECT_EQ(made.result().value().ok(), count < 2) << count;
    EXPECT_LE(receiver().memory_used(), limited.memory_limit);
  }
  EXPECT_EQ(receiver().counter("local_streams"), 2U);
  consumer().resume_polling();
  world.run_for(100ms);
  for (size_t index = 0; index < 4; ++index) {
    const Account& told = consumer().of(producer(index));
    EXPECT_EQ(told.refused, index >= 2);
    EXPECT_EQ(index < 2 ? told.delivered() : told.lost, 1U);
  }
  EXPECT_EQ(receiver().memory_used(), 0U);
}

TEST_F(Memory, OfADeadStreamThatHasBeenReadGoesToItsSuccessor) {
  config.memory_limit = 2 * kBuffer;
  connect(config);
  producer().send({.messages = 10});
  ASSERT_TRUE(settles());
  sender().kill();
  Producer& successor = world.publish(world.start(config), "t");
  successor.send({.messages = 10});
  ASSERT_TRUE(world.run_until([&] { return consumer().of(successor).delivered() == 10; }, 3s));
  EXPECT_EQ(account().state, State::kVanished);
}

TEST_F(Memory, OfADeadStreamIsKeptUntilItHasBeenRead) {
  config.memory_limit = 2 * kBuffer;
  connect(config);
  consumer().stop_polling();
  producer().send({.messages = 10});
  world.run_for(1ms);
  sender().kill();
  world.publish(world.start(config), "t");
  world.run_for(3s);
  consumer().resume_polling();
  world.run_for(1ms);
  EXPECT_EQ(account().delivered(), 10U);
}

// The checker compares every byte, so a half-received message that the trade lost would fail it.
TEST_F(Memory, GoesBackToTheKernelWhileAPublisherIsSilentAndNothingIsLostIfItReturns) {
  connect(config);
  producer().send({.messages = 8, .size = 100'000});
  ASSERT_TRUE(settles());
  ASSERT_GE(receiver().resident_window_bytes(), 800'000U);
  world.network().drops = [count = 0](const Packet&, const Port&) mutable { return ++count > 10; };
  producer().send({.messages = 1, .size = 100'000});
  world.run_for(1500ms);
  EXPECT_LT(receiver().resident_window_bytes(), 200'000U);
  world.network().heal();
  ASSERT_TRUE(settles());
  EXPECT_EQ(account().delivered(), 9U);
  EXPECT_EQ(account().vanishings, 0U);
}

}  // namespace
}  // namespace fanfare::sim
