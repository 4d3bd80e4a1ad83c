// The limits that take thousands of streams to reach, which is too many for the sanitizers.
#include "config/limits.h"

#include <gmock/gmock.h>

#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// The stream "t" takes one place of each kind, so the last pattern that would fill a limit finds too few.
class Limits : public Simulation {
 protected:
  static constexpr uint32_t kChannels = 2048;

  static std::string pattern(size_t index) { return "wide" + std::to_string(index) + ".*"; }

  void SetUp() override {
    world.network().carries_directory = false;
    Config config = make_config();
    for (size_t index = 0; index < 8; ++index) {
      config.topics.push_back({.pattern = pattern(index), .channels = kChannels, .buffer = 64 << 10});
    }
    connect(config);
  }

  void expect_the_first_stream_to_carry_on() {
    for (Process& process : world.processes()) process.after_set_up();
    producer().send({.messages = 10});
    ASSERT_TRUE(settles(10ms));
    EXPECT_EQ(account().delivered(), 10U);
  }

  std::vector<Publisher> publishers;
  std::vector<Subscriber> subscribers;
};

TEST_F(Limits, OfStreamsPublished) {
  Node& node = sender().node();
  while (publishers.size() < 3) publishers.push_back(node.publisher(pattern(0)));
  EXPECT_THAT([&] { node.publisher(pattern(0)); }, ThrowsMessage<Error>(HasSubstr("at most 8192 streams")));
  expect_the_first_stream_to_carry_on();
}

TEST_F(Limits, OfChannelsListenedTo) {
  Node& node = receiver().node();
  while (subscribers.size() < 7) subscribers.push_back(node.subscriber(pattern(subscribers.size())));
  EXPECT_THAT([&] { node.subscriber(pattern(7)); }, ThrowsMessage<Error>(HasSubstr("at most 16384 channels")));
  expect_the_first_stream_to_carry_on();
}

TEST_F(Limits, OfStreamsFollowed) {
  while (subscribers.size() < 4) subscribers.push_back(receiver().node().subscriber(pattern(0)));
  publishers.push_back(sender().node().publisher(pattern(0)));
  for (Process& process : world.processes()) process.after_set_up();
  ASSERT_TRUE(world.run_until([&] { return !receiver().log().empty(); }, 1s));
  EXPECT_THAT(receiver().log()[0], HasSubstr("follows at most 8192 streams"));
  expect_the_first_stream_to_carry_on();
}

class SubscribersOfOneNode : public Simulation, public testing::WithParamInterface<uint32_t> {};

TEST_P(SubscribersOfOneNode, AreAllHeardUpToTheLimitAndAllLeave) {
  Config config = make_config();
  config.rails[0].packet_size = GetParam();
  Process& subscribing = world.start(config);
  std::vector<Subscriber> subscribers;
  const auto subscribe_up_to = [&](size_t count) {
    while (subscribers.size() < count) subscribers.push_back(subscribing.node().subscriber("t"));
    subscribing.after_set_up();
    world.run_for(100ms);
  };
  subscribe_up_to(limits::kSubscribersPerStream);
  world.publish(world.start(config), "t");
  world.run_for(100ms);
  EXPECT_EQ(producer().subscriber_count(), limits::kSubscribersPerStream);
  EXPECT_EQ(sender().counter("subscribers_refused"), 0U);

  subscribe_up_to(limits::kSubscribersPerStream + 1);
  EXPECT_EQ(producer().subscriber_count(), limits::kSubscribersPerStream);
  EXPECT_GT(sender().counter("subscribers_refused"), 0U);

  subscribers.clear();
  subscribing.after_set_up();
  world.run_for(300ms);
  EXPECT_EQ(producer().subscriber_count(), 0U);
  EXPECT_EQ(subscribing.counter("send_drops"), 0U);
}

INSTANTIATE_TEST_SUITE_P(PacketSizes, SubscribersOfOneNode,
                         testing::Values(limits::kMinPacketBytes, 1472, limits::kMaxPacketBytes));

}  // namespace
}  // namespace fanfare::sim
