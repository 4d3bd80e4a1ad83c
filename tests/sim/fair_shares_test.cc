#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

// Which publishers lose at the first overflow is chance, and ten seconds are only thirty round trips here.
TEST(FairShares, DoNotDependOnLuckBehindADeepQueue) {
  for (uint64_t seed = 2; seed < (kFullScale ? 6 : 3); ++seed) {
    World world{seed};
    const Config config = make_config({.buffer = 1 << 20});
    Consumer& consumer = world.subscribe(world.start(config), "t");
    for (int i = 0; i < 8; ++i) world.publish(world.start(config, {.scheduling_jitter = 2us}), "t");
    world.run_for(300ms);
    consumer.process().port().link.bottleneck = {100, kFullScale ? 4 << 20 : 512 << 10};
    for (Producer& one : world.producers())
      one.send({.messages = 1'000'000, .size = kFillsPacket, .interval = 224us, .burst = 2});
    world.run_for(kFullScale ? 10s : 2s);
    const uint64_t all = consumer.process().counter("messages_delivered");
    uint64_t least = all;
    for (const Producer& one : world.producers()) least = std::min(least, consumer.of(one).delivered());
    report("least share of a fair one", 8.0 * static_cast<double>(least) / static_cast<double>(all));
    EXPECT_GE(least, all / 16) << seed;
  }
}

}  // namespace
}  // namespace fanfare::sim
