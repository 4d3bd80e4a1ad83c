// Delivery on each path, from the first message to the drain.
#include <future>

#include "middleware/node/node_access.h"
#include "tests/integration/api/support.h"
#include "tools/demo/lossy_transport.h"
#include "transport/open.h"

namespace fanfare::test {
namespace {

size_t size_of(uint64_t number) { return number % 97 == 0 ? 20'000 + number % 5000 : number % 300; }

DrainResult publish_numbered(Node& node, uint64_t count) {
  Publisher publisher = node.publisher("numbers");
  EXPECT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  for (uint64_t number = 1; number <= count; ++number) {
    EXPECT_EQ(publisher.publish(bytes_of(payload(number, size_of(number))), kPatience), Status::kOk);
  }
  return publisher.close(kPatience);
}

void expect_numbered(const Listener& listener, uint64_t count) {
  ASSERT_EQ(listener.texts.size(), count);
  for (uint64_t number = 1; number <= count; ++number) {
    ASSERT_TRUE(listener.texts[number - 1] == payload(number, size_of(number))) << "message " << number;
  }
}

class EveryPath : public testing::TestWithParam<Path> {};

INSTANTIATE_TEST_SUITE_P(Api, EveryPath,
                         testing::Values(Path::kSharedMemory, Path::kUdp, Path::kMirror, Path::kFailover), name_of);

using Idling = EveryPath;
INSTANTIATE_TEST_SUITE_P(Api, Idling, one_rail(), name_of);

TEST_P(EveryPath, AnEarlierSubscriberGetsMessageOneWithoutAnyWait) {
  const Config config = config_for(GetParam());
  Node subscribing{config};
  Node publishing{config};
  Listener listener{subscribing.subscriber("greetings")};
  Publisher publisher = publishing.publisher("greetings");
  for (const char* text : {"one", "", "three"}) EXPECT_EQ(publisher.publish(text), Status::kOk);

  ASSERT_TRUE(listener.await_messages_or_losses(3));
  EXPECT_TRUE(publisher.close(kPatience).ok());
  ASSERT_TRUE(listener.await_events(EventKind::kStreamEnded));
  EXPECT_EQ(listener.texts, (Texts{"one", "", "three"}));
  EXPECT_EQ(listener.told(EventKind::kStreamStarted).at(0).event.sequence, 1U);
  EXPECT_EQ(listener.told(EventKind::kStreamEnded).at(0).event.sequence, 4U);
  EXPECT_EQ(subscribing.counter("local_streams"), GetParam() == Path::kSharedMemory ? 1U : 0U);
}

TEST_P(EveryPath, ManyLapsOfTheBufferArriveWholeAndInOrderUnderLoss) {
  constexpr uint64_t kCount = 10'000;
  const Config config = config_for(GetParam());
  PacketLoss loss{.probability = 0.05};
  Node subscribing = detail::NodeAccess::open(config, {}, lossy(open_transport, loss, 1));
  Node publishing = detail::NodeAccess::open(config, {}, lossy(open_transport, loss, 2));
  Listener listener{subscribing.subscriber("numbers")};
  auto drain = std::async(std::launch::async, [&] { return publish_numbered(publishing, kCount); });

  EXPECT_TRUE(listener.await_messages_or_losses(kCount));
  const DrainResult result = drain.get();
  expect_numbered(listener, kCount);
  EXPECT_TRUE(result.ok());
  EXPECT_EQ(result.complete, 1U);
  if (GetParam() == Path::kSharedMemory) return;
  EXPECT_GT(loss.dropped, 0U);
  EXPECT_GT(publishing.counter("unicast_repairs"), 0U);
}

TEST_P(EveryPath, CallersDriveTheRails) {
  constexpr uint64_t kCount = 3000;
  Config config = config_for(GetParam());
  config.threading = Threading::kCaller;
  Node subscribing{config};
  Node publishing{config};
  Listener listener{subscribing.subscriber("numbers")};
  auto drain = std::async(std::launch::async, [&] { return publish_numbered(publishing, kCount); });

  EXPECT_TRUE(listener.poll_until([&] { return drain.wait_for(0s) == std::future_status::ready; }));
  EXPECT_TRUE(drain.get().ok());
  EXPECT_TRUE(listener.await_messages_or_losses(kCount));
  expect_numbered(listener, kCount);
}

TEST_P(Idling, RailsThatSpinCarryMessagesToo) {
  constexpr uint64_t kCount = 300;
  Config config = config_for(GetParam());
  config.idle = Idle::kSpin;
  Node node{config};
  Listener listener{node.subscriber("numbers")};
  EXPECT_TRUE(publish_numbered(node, kCount).ok());
  EXPECT_TRUE(listener.await_messages_or_losses(kCount));
  expect_numbered(listener, kCount);
}

TEST_P(EveryPath, AHandlerMayPublish) {
  Config config = config_for(GetParam());
  config.threading = Threading::kCaller;
  Node node{config};
  Subscriber subscriber = node.subscriber("echo");
  Publisher publisher = node.publisher("echo");
  ASSERT_EQ(publisher.publish("x"), Status::kOk);
  size_t longest = 0;
  const auto echo = [&](const Message& message) {
    longest = message.text().size();
    EXPECT_EQ(message.sequence(), longest);
    EXPECT_EQ(publisher.publish(std::string{message.text()} + "x"), Status::kOk);
  };
  EXPECT_TRUE(eventually([&] { return subscriber.poll(echo) > 0 && longest >= 100; }));
}

TEST_P(EveryPath, MoreIsSentByTheNextPollOrByClosing) {
  const Config dedicated = config_for(GetParam());
  Config config = dedicated;
  config.threading = Threading::kCaller;
  Node node{config};
  Listener listener{node.subscriber("t")};
  // With only local subscribers a stream goes off the wire after its start, which a slow machine may reach first.
  Node remote{as_remote(dedicated)};
  const Subscriber on_the_rails = remote.subscriber("t");
  Publisher publisher = node.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(2, kPatience));
  for (const char* text : {"a", "b", "c"}) ASSERT_EQ(publisher.publish(text, Send::kMore), Status::kOk);
  EXPECT_EQ(node.counter("data_packets_sent"), 0U);
  ASSERT_TRUE(listener.await_messages_or_losses(3));
  EXPECT_EQ(node.counter("data_packets_sent"), GetParam() == Path::kMirror ? 2U : 1U);
  ASSERT_EQ(publisher.publish("d", Send::kMore), Status::kOk);
  EXPECT_TRUE(publisher.close(kPatience).ok());
  ASSERT_TRUE(listener.await_events(EventKind::kStreamEnded));
  EXPECT_EQ(listener.texts, (Texts{"a", "b", "c", "d"}));
}

TEST_P(EveryPath, ALateSubscriberStartsWhereItAsked) {
  const Config config = config_for(GetParam());
  Node publishing{config};
  Node subscribing{config};
  Listener first{subscribing.subscriber("history")};
  Publisher publisher = publishing.publisher("history");
  for (const char* text : {"a", "b", "c"}) ASSERT_EQ(publisher.publish(text), Status::kOk);
  ASSERT_TRUE(first.await_messages_or_losses(3));

  Node late{config};
  Listener oldest{late.subscriber("history", {.from = From::kOldest})};
  Listener last{late.subscriber("history", {.from = From::kLast})};
  Listener live{late.subscriber("history")};
  ASSERT_TRUE(publisher.wait_for_subscribers(4, kPatience));
  ASSERT_EQ(publisher.publish("d"), Status::kOk);
  ASSERT_TRUE(oldest.await_messages_or_losses(4) && last.await_messages_or_losses(2) &&
              live.await_messages_or_losses(1));
  EXPECT_EQ(oldest.texts, (Texts{"a", "b", "c", "d"}));
  EXPECT_EQ(last.texts, (Texts{"c", "d"}));
  EXPECT_EQ(live.texts, (Texts{"d"}));
}

TEST_P(EveryPath, AStalledSubscriberIsToldExactlyWhatItLost) {
  constexpr uint64_t kCount = 2000;
  const Config config = config_for(GetParam(), {.slow_subscriber = SlowSubscriber::kSkip});
  Node subscribing{config};
  Node publishing{config};
  Listener listener{subscribing.subscriber("numbers")};
  Publisher publisher = publishing.publisher("numbers");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  for (uint64_t number = 1; number <= kCount; ++number) {
    ASSERT_EQ(publisher.publish(bytes_of(payload(number, 1000)), kPatience), Status::kOk);
  }

  ASSERT_TRUE(listener.await_messages_or_losses(kCount));
  ASSERT_GT(listener.lost, 0U);
  EXPECT_EQ(listener.texts.size() + listener.lost, kCount);
  EXPECT_TRUE(listener.texts.back() == payload(kCount, 1000));
  EXPECT_EQ(publisher.close(kPatience).lost, 1U);
}

TEST_P(EveryPath, AStalledSubscriberHoldsThePublisherUntilItIsEvicted) {
  const Config config = config_for(GetParam(), {.evict_after = 1s});
  Node subscribing{config};
  Node publishing{config};
  Listener listener{subscribing.subscriber("numbers")};
  Publisher publisher = publishing.publisher("numbers");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  const auto began = std::chrono::steady_clock::now();
  bool filled_in_time = false;  // On a slow machine the eviction may come before the buffer is full.
  for (uint64_t number = 1; number <= 1000; ++number) {
    const std::string message = payload(number, 1000);
    if (publisher.publish(message) == Status::kOk) continue;
    filled_in_time = true;
    ASSERT_EQ(publisher.publish(bytes_of(message), kPatience), Status::kOk);
  }

  EXPECT_GE(std::chrono::steady_clock::now() - began, 1s) << "the publisher was not held until the eviction";
  EXPECT_EQ(publishing.counter("evictions"), 1U);
  EXPECT_EQ(publishing.counter("back_pressured") > 0, filled_in_time);
  std::string evicted;
  const auto on_event = [&](const Event& event) {
    if (event.kind == EventKind::kSubscriberEvicted) evicted = event.text;
  };
  ASSERT_TRUE(eventually([&] { return publisher.poll(on_event) > 0 && !evicted.empty(); }));
  EXPECT_NE(evicted.find("pid " + std::to_string(::getpid())), std::string::npos) << evicted;
  ASSERT_TRUE(listener.await_messages_or_losses(1000));
  EXPECT_GT(listener.lost, 0U);
  EXPECT_EQ(listener.texts.size() + listener.lost, 1000U);
}

TEST_P(EveryPath, AMessageWhoseHandlerThrowsCountsAsDelivered) {
  Node node{config_for(GetParam())};
  Listener listener{node.subscriber("t")};
  Publisher publisher = node.publisher("t");
  for (const char* text : {"a", "b"}) ASSERT_EQ(publisher.publish(text), Status::kOk);
  ASSERT_TRUE(eventually([&] {
    try {
      listener.subscriber.poll([](const Message&) { throw std::runtime_error{"from the handler"}; });
      return false;
    } catch (const std::runtime_error&) {
      return true;
    }
  }));
  ASSERT_TRUE(listener.await_messages_or_losses(1));
  EXPECT_EQ(listener.texts, Texts{"b"});
}

TEST_P(EveryPath, ASubscriberWhoseHandlerThrewOnTheLastMessageIsNotBehind) {
  Node node{config_for(GetParam())};
  Subscriber subscriber = node.subscriber("t");
  Publisher publisher = node.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  ASSERT_EQ(publisher.publish("only"), Status::kOk);
  const auto report = detail::NodeAccess::reporter(node);
  const auto lag = [&] { return report().channels.at(0).streams.at(0).followers.at(0).lag_bytes; };
  ASSERT_TRUE(eventually([&] { return lag() > 0; }));
  EXPECT_THROW(
      static_cast<void>(eventually([&] { return subscriber.poll([](const Message&) { throw Error{"x"}; }) > 0; })),
      Error);
  EXPECT_TRUE(eventually([&] { return lag() == 0; }));
}

TEST(Draining, WaitsForTheBacklogOfTheOnlyRailThatHasAReceiver) {
  const TopicConfig slow{.delivery = Delivery::kBestEffort, .rate_limit = 100 << 10};
  Config config = config_for(Path::kMirror, slow);
  config.shared_memory = true;
  Node publishing{config};
  config.shared_memory = false;
  config.rails.resize(1);
  Node subscribing{config};
  Listener listener{subscribing.subscriber("t")};
  Publisher publisher = publishing.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  for (uint64_t number = 1; number <= 100; ++number) ASSERT_EQ(publisher.publish(payload(number, 1000)), Status::kOk);
  EXPECT_TRUE(publisher.close(kPatience).ok());
  ASSERT_TRUE(listener.await_messages_or_losses(100));
  EXPECT_EQ(listener.lost, 0U);
}

}  // namespace
}  // namespace fanfare::test
