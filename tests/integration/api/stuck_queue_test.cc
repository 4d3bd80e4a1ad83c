#include <future>

#include "tests/integration/api/support.h"
#include "tests/support/verbs_double/fabric.h"

namespace fanfare::test {
namespace {

// Whether the publisher shares memory. Its subscriber is on the rails in either case.
class StuckQueue : public testing::TestWithParam<bool> {};

INSTANTIATE_TEST_SUITE_P(SharedMemory, StuckQueue, testing::Values(true, false), testing::PrintToStringParamName());

// As under a storm of pause frames: the port stays up, and its send queue never moves.
TEST_P(StuckQueue, HoldsNeitherTheLogNorTheOtherRail) {
  constexpr uint64_t kCount = 60'000;
  fake::Fabric fabric;
  Config config = config_for(Path::kMirror);
  config.shared_memory = GetParam();
  const fake::Hca primary = fabric.add_hca();
  config.rails = {primary.rail(), fabric.add_hca({.network = 1}).rail()};
  Node publishing{config};
  config.rails = {fabric.add_hca().rail(), fabric.add_hca({.network = 1}).rail()};
  Node subscribing{as_remote(config)};
  Listener listener{subscribing.subscriber("t")};
  Publisher publisher = publishing.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));

  primary.stall_sends(true);
  auto published = std::async(std::launch::async, [&] {
    const std::string message = payload(1, 900);
    uint64_t count = 0;
    while (count < kCount && publisher.publish(bytes_of(message), kPatience) == Status::kOk) ++count;
    return count;
  });
  EXPECT_TRUE(listener.await_messages_or_losses(kCount));
  EXPECT_EQ(listener.lost, 0U);
  EXPECT_GT(publishing.counter("send_queue_full"), 0U);
  EXPECT_LT(publishing.counter("data_packets_sent"), kCount + 1000);

  const uint64_t sends = primary.counts().sends;
  primary.stall_sends(false);
  EXPECT_EQ(published.get(), kCount);
  EXPECT_TRUE(eventually([&] {
    listener.poll();
    static_cast<void>(publisher.publish("more"));
    return primary.counts().sends > sends + 2000;
  }));
}

}  // namespace
}  // namespace fanfare::test
