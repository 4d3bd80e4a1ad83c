#include <filesystem>
#include <fstream>
#include <future>
#include <optional>
#include <thread>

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

std::string name_of(const testing::TestParamInfo<Path>& path) {
  return Texts{"SharedMemory", "Udp", "Mirror", "Failover"}[static_cast<size_t>(path.param)];
}

INSTANTIATE_TEST_SUITE_P(Api, EveryPath,
                         testing::Values(Path::kSharedMemory, Path::kUdp, Path::kMirror, Path::kFailover), name_of);

// These need no second rail.
using Idling = EveryPath;
using Loans = EveryPath;
using Publishing = EveryPath;
auto one_rail() { return testing::Values(Path::kSharedMemory, Path::kUdp); }
INSTANTIATE_TEST_SUITE_P(Api, Idling, one_rail(), name_of);
INSTANTIATE_TEST_SUITE_P(Api, Loans, one_rail(), name_of);
INSTANTIATE_TEST_SUITE_P(Api, Publishing, one_rail(), name_of);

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

TEST_P(Loans, AreFilledInPlaceAndSendNothingIfDropped) {
  Node node{config_for(GetParam())};
  Listener listener{node.subscriber("t")};
  Publisher publisher = node.publisher("t");
  {
    const Loan dropped = publisher.loan(10);
    EXPECT_TRUE(dropped);
    EXPECT_EQ(publisher.publish("blocked"), Status::kLoanOpen);
    EXPECT_EQ(publisher.loan(1).status(), Status::kLoanOpen);
  }
  Loan loan = publisher.loan(100);
  ASSERT_EQ(loan.bytes().size(), 100U);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(loan.bytes().data()) % 8, 0U);
  std::memcpy(loan.bytes().data(), "hello", 5);
  loan.shrink(5);
  EXPECT_EQ(loan.publish(), Status::kOk);
  EXPECT_EQ(loan.publish(), Status::kClosed);
  ASSERT_TRUE(listener.await_messages_or_losses(1));
  EXPECT_EQ(listener.texts, Texts{"hello"});
}

TEST_P(Loans, StayWritableWhenThePublisherCloses) {
  Node node{config_for(GetParam())};
  Publisher publisher = node.publisher("t");
  Loan loan = publisher.loan(8);
  EXPECT_TRUE(publisher.close(kPatience).ok());
  std::memset(loan.bytes().data(), 1, 8);
  EXPECT_EQ(loan.publish(), Status::kClosed);
  EXPECT_EQ(publisher.publish("late"), Status::kClosed);
  EXPECT_EQ(publisher.publish(bytes_of(payload(1, 1 << 20)), 1s), Status::kClosed);
}

TEST_P(Publishing, SaysWhyItRefuses) {
  Config config = config_for(GetParam(), {.pattern = "a.*"});
  config.memory_limit = 4 * (256 + 96) << 10;  // Four buffers and their tables.
  Node node{config};
  Publisher publisher = node.publisher("a.b");
  ASSERT_EQ(publisher.max_message_size(), 64U << 10);
  EXPECT_EQ(publisher.publish(payload(1, (64 << 10) + 1)), Status::kTooLarge);
  EXPECT_EQ(publisher.publish(payload(1, 64 << 10)), Status::kOk);
  EXPECT_THROW(publisher.topic("a.c"), ConfigError);
  EXPECT_THROW(node.publisher("undeclared"), ConfigError);
  EXPECT_THROW(node.subscriber("a..b"), ConfigError);
  EXPECT_THROW(node.counter("nonsense"), Error);

  Publisher pattern = node.publisher("a.*");
  EXPECT_EQ(pattern.publish("x"), Status::kNeedsTopic);
  for (const char* topic : {"a.1", "a.2", "a.3"}) EXPECT_EQ(pattern.topic(topic).publish("x"), Status::kOk);
  try {
    pattern.topic("a.4");
    ADD_FAILURE() << "five streams fit in the room for four";
  } catch (const Error& error) {
    EXPECT_NE(std::string{error.what()}.find("Raise `memory_limit`"), std::string::npos) << error.what();
  }
}

TEST_P(Publishing, AFullBufferIsAnOrdinaryAnswer) {
  Node node{config_for(GetParam())};
  Listener listener{node.subscriber("t")};
  Publisher publisher = node.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  size_t accepted = 0;
  while (publisher.publish(payload(1, 1008)) == Status::kOk) ++accepted;
  EXPECT_EQ(accepted, 256U);
  EXPECT_EQ(publisher.publish(bytes_of(payload(1, 1008)), 1ms), Status::kBackPressured);
  ASSERT_TRUE(listener.await_messages_or_losses(accepted));
  EXPECT_EQ(publisher.publish(bytes_of(payload(1, 1008)), kPatience), Status::kOk);
}

size_t count_entries(const char* directory) {
  return std::distance(std::filesystem::directory_iterator{directory}, {});
}

class Closing : public testing::Test {
 protected:
  void SetUp() override { descriptors_ = count_entries("/proc/self/fd"); }

  void TearDown() override {
    EXPECT_EQ(count_entries("/proc/self/fd"), descriptors_);
    EXPECT_TRUE(eventually([] { return threads().empty(); }));
  }

  // The CPUs that each of Fanfare's threads may use, by its name.
  static std::map<std::string, std::string> threads() {
    std::map<std::string, std::string> found;
    for (const auto& task : std::filesystem::directory_iterator{"/proc/self/task"}) {
      std::ifstream status{task.path() / "status"};
      std::string name;
      for (std::string line; std::getline(status, line);) {
        if (line.starts_with("Name:\tfanfare-")) name = line.substr(6);
        if (line.starts_with("Cpus_allowed_list:") && !name.empty()) found[name] = line.substr(19);
      }
    }
    return found;
  }

 private:
  size_t descriptors_ = 0;
};

TEST_F(Closing, HandlesOutliveTheirNode) {
  std::optional<Node> node{config_for(Path::kSharedMemory)};
  Listener listener{node->subscriber("t")};
  Publisher publisher = node->publisher("t");
  node.reset();
  ASSERT_EQ(publisher.publish("still here"), Status::kOk);
  ASSERT_TRUE(listener.await_messages_or_losses(1));
  EXPECT_TRUE(publisher.close(kPatience).ok());
}

// A publisher that has heard its one subscriber, which is on the rails and loses packets as `loss` says.
struct LossyLink {
  explicit LossyLink(const Config& config)
      : subscribing(detail::NodeAccess::open(as_remote(config), {}, lossy(open_transport, loss, 1))),
        publishing(config) {
    EXPECT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  }

  PacketLoss loss;
  Node subscribing;
  Node publishing;
  Subscriber subscriber = subscribing.subscriber("t");
  Publisher publisher = publishing.publisher("t");
};

class ClosingUnderLoss : public Closing, public testing::WithParamInterface<Path> {};

INSTANTIATE_TEST_SUITE_P(Api, ClosingUnderLoss, one_rail(), name_of);

TEST_P(ClosingUnderLoss, InTheMiddleOfRepairsLeavesNothingBehind) {
  LossyLink link{config_for(GetParam(), {.buffer = 8 << 20, .repair_budget = 64 << 10})};
  link.loss.probability = 0.5;
  ASSERT_EQ(link.publisher.publish(std::string(2 << 20, 'x')), Status::kOk);  // Its repairs need 16 s of the budget.
  ASSERT_TRUE(eventually([&] { return link.subscribing.counter("repairs_received") > 0; }));
  EXPECT_EQ(link.publisher.close(10ms).behind, 1U);
}

TEST_P(ClosingUnderLoss, WithASubscriberThatHearsNothingReportsItAsBehind) {
  LossyLink link{config_for(GetParam())};
  link.loss.probability = 1;
  ASSERT_EQ(link.publisher.publish("never arrives"), Status::kOk);
  ASSERT_TRUE(eventually([&] { return link.loss.dropped > 0 && link.publishing.counter("data_packets_sent") > 0; }));
  const DrainResult result = link.publisher.close(300ms);
  EXPECT_FALSE(result.ok());
  EXPECT_EQ(result.behind, 1U);
}

TEST_F(Closing, WhileSubscribersAreJoiningLeavesNothingBehind) {
  for (const Path path : {Path::kSharedMemory, Path::kUdp, Path::kFailover}) {
    const Config config = config_for(path);
    Node publishing{config};
    for (int round = 0; round < 10; ++round) {
      Publisher publisher = publishing.publisher("t");
      ASSERT_EQ(publisher.publish("x"), Status::kOk);
      Node subscribing{config};
      const Subscriber subscriber = subscribing.subscriber("t");
      publisher.close(0s);
    }
  }
}

TEST_F(Closing, ThreadsRunWhereTheyAreTold) {
  cpu_set_t allowed;
  ASSERT_EQ(::sched_getaffinity(0, sizeof allowed, &allowed), 0);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  Config config = config_for(Path::kSharedMemory);
  config.idle = Idle::kSpin;
  config.rails = {{.cpu = cpus.back()}};
  config.housekeeping_cpus = {cpus.front()};
  if (cpus.size() == 1) GTEST_SKIP() << "needs two CPUs";
  {
    const Node node{config};
    const std::map<std::string, std::string> expected{{"fanfare-control", std::to_string(cpus.front())},
                                                      {"fanfare-pager", std::to_string(cpus.front())},
                                                      {"fanfare-rail-0", std::to_string(cpus.back())}};
    EXPECT_EQ(threads(), expected);
  }
  config.rails[0].cpu = 1000;
  EXPECT_THROW(Node{config}, ConfigError);
}

}  // namespace
}  // namespace fanfare::test
