#include <filesystem>
#include <fstream>
#include <future>
#include <optional>
#include <thread>

#include "middleware/node/node_access.h"
#include "tests/api/support.h"
#include "tools/demo/lossy_transport.h"
#include "transport/open.h"

namespace fanfare::testing {
namespace {

using Texts = std::vector<std::string>;

size_t size_of(uint64_t number) { return number % 97 == 0 ? 20'000 + number % 5000 : number % 300; }

DrainResult publish_numbered(Node& node, uint64_t count) {
  Publisher publisher = node.publisher("numbers");
  EXPECT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  for (uint64_t number = 1; number <= count; ++number) {
    EXPECT_EQ(publisher.publish(bytes_of(payload(number, size_of(number))), kPatience), Status::kOk);
  }
  return publisher.close(kPatience);
}

void expect_numbered(const Recorder& recorder, uint64_t count) {
  ASSERT_EQ(recorder.messages.size(), count);
  for (uint64_t number = 1; number <= count; ++number) {
    ASSERT_TRUE(recorder.messages[number - 1] == payload(number, size_of(number))) << "message " << number;
  }
}

class EveryPath : public ::testing::TestWithParam<Path> {};

std::string name_of(const ::testing::TestParamInfo<Path>& path) {
  return Texts{"Udp", "SharedMemory", "Mirror", "Failover"}[path.index];
}

INSTANTIATE_TEST_SUITE_P(Api, EveryPath,
                         ::testing::Values(Path::kUdp, Path::kSharedMemory, Path::kMirror, Path::kFailover), name_of);

TEST_P(EveryPath, AnEarlierSubscriberGetsMessageOneWithoutAnyWait) {
  const Config config = config_for(GetParam());
  Node subscribing{config};
  Node publishing{config};
  Recorder recorder{subscribing.subscriber("greetings")};
  Publisher publisher = publishing.publisher("greetings");
  for (const char* text : {"one", "", "three"}) EXPECT_EQ(publisher.publish(text), Status::kOk);

  ASSERT_TRUE(recorder.until_count(3));
  EXPECT_TRUE(publisher.close(kPatience).ok());
  ASSERT_TRUE(recorder.until_event(EventKind::kStreamEnded));
  EXPECT_EQ(recorder.messages, (Texts{"one", "", "three"}));
  EXPECT_EQ(recorder.find(EventKind::kStreamStarted)->sequence, 1U);
  EXPECT_EQ(recorder.find(EventKind::kStreamEnded)->sequence, 4U);
  EXPECT_EQ(subscribing.counter("local_streams"), GetParam() == Path::kSharedMemory ? 1U : 0U);
}

TEST_P(EveryPath, ManyLapsOfTheBufferArriveWholeAndInOrderUnderLoss) {
  constexpr uint64_t kCount = 10'000;
  const Config config = config_for(GetParam());
  PacketLoss loss{.probability = 0.05};
  Node subscribing = detail::NodeAccess::open(config, {}, lossy(open_transport, loss, 1));
  Node publishing = detail::NodeAccess::open(config, {}, lossy(open_transport, loss, 2));
  Recorder recorder{subscribing.subscriber("numbers")};
  auto drain = std::async(std::launch::async, [&] { return publish_numbered(publishing, kCount); });

  EXPECT_TRUE(recorder.until_count(kCount));
  const DrainResult result = drain.get();
  expect_numbered(recorder, kCount);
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
  Recorder recorder{subscribing.subscriber("numbers")};
  auto drain = std::async(std::launch::async, [&] { return publish_numbered(publishing, kCount); });

  EXPECT_TRUE(recorder.until([&] { return drain.wait_for(0s) == std::future_status::ready; }));
  EXPECT_TRUE(drain.get().ok());
  EXPECT_TRUE(recorder.until_count(kCount));
  expect_numbered(recorder, kCount);
}

TEST(Idling, RailsThatSpinCarryMessagesToo) {
  constexpr uint64_t kCount = 300;
  Config config = config_for(Path::kUdp);
  config.idle = Idle::kSpin;
  Node node{config};
  Recorder recorder{node.subscriber("numbers")};
  EXPECT_TRUE(publish_numbered(node, kCount).ok());
  EXPECT_TRUE(recorder.until_count(kCount));
  expect_numbered(recorder, kCount);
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
  Config config = config_for(GetParam());
  config.threading = Threading::kCaller;
  Node node{config};
  Recorder recorder{node.subscriber("t")};
  Publisher publisher = node.publisher("t");
  for (const char* text : {"a", "b", "c"}) ASSERT_EQ(publisher.publish(text, Send::kMore), Status::kOk);
  EXPECT_EQ(node.counter("data_packets_sent"), 0U);
  ASSERT_TRUE(recorder.until_count(3));
  EXPECT_EQ(node.counter("data_packets_sent"), GetParam() == Path::kMirror ? 2U : 1U);
  ASSERT_EQ(publisher.publish("d", Send::kMore), Status::kOk);
  EXPECT_TRUE(publisher.close(kPatience).ok());
  ASSERT_TRUE(recorder.until_event(EventKind::kStreamEnded));
  EXPECT_EQ(recorder.messages, (Texts{"a", "b", "c", "d"}));
}

TEST_P(EveryPath, ALateSubscriberStartsWhereItAsked) {
  const Config config = config_for(GetParam());
  Node publishing{config};
  Node subscribing{config};
  Recorder first{subscribing.subscriber("history")};
  Publisher publisher = publishing.publisher("history");
  for (const char* text : {"a", "b", "c"}) ASSERT_EQ(publisher.publish(text), Status::kOk);
  ASSERT_TRUE(first.until_count(3));

  Node late{config};
  Recorder oldest{late.subscriber("history", {.from = From::kOldest})};
  Recorder last{late.subscriber("history", {.from = From::kLast})};
  Recorder live{late.subscriber("history")};
  ASSERT_TRUE(publisher.wait_for_subscribers(4, kPatience));
  ASSERT_EQ(publisher.publish("d"), Status::kOk);
  ASSERT_TRUE(oldest.until_count(4) && last.until_count(2) && live.until_count(1));
  EXPECT_EQ(oldest.messages, (Texts{"a", "b", "c", "d"}));
  EXPECT_EQ(last.messages, (Texts{"c", "d"}));
  EXPECT_EQ(live.messages, (Texts{"d"}));
}

TEST_P(EveryPath, AStalledSubscriberIsToldExactlyWhatItLost) {
  constexpr uint64_t kCount = 2000;
  const Config config = config_for(GetParam(), {.slow_subscriber = SlowSubscriber::kSkip});
  Node subscribing{config};
  Node publishing{config};
  Recorder recorder{subscribing.subscriber("numbers")};
  Publisher publisher = publishing.publisher("numbers");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  for (uint64_t number = 1; number <= kCount; ++number) {
    ASSERT_EQ(publisher.publish(bytes_of(payload(number, 1000)), kPatience), Status::kOk);
  }

  ASSERT_TRUE(recorder.until_count(kCount));
  ASSERT_GT(recorder.lost, 0U);
  EXPECT_EQ(recorder.messages.size() + recorder.lost, kCount);
  EXPECT_TRUE(recorder.messages.back() == payload(kCount, 1000));
  EXPECT_EQ(publisher.close(kPatience).lost, 1U);
}

TEST_P(EveryPath, AStalledSubscriberHoldsThePublisherUntilItIsEvicted) {
  const Config config = config_for(GetParam(), {.evict_after = 1s});
  Node subscribing{config};
  Node publishing{config};
  Recorder recorder{subscribing.subscriber("numbers")};
  Publisher publisher = publishing.publisher("numbers");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  for (uint64_t number = 1; number <= 1000; ++number) {
    ASSERT_EQ(publisher.publish(bytes_of(payload(number, 1000)), kPatience), Status::kOk);
  }

  EXPECT_EQ(publishing.counter("evictions"), 1U);
  EXPECT_GT(publishing.counter("back_pressured"), 0U);
  std::string evicted;
  const auto on_event = [&](const Event& event) {
    if (event.kind == EventKind::kSubscriberEvicted) evicted = event.text;
  };
  ASSERT_TRUE(eventually([&] { return publisher.poll(on_event) > 0 && !evicted.empty(); }));
  EXPECT_NE(evicted.find("pid " + std::to_string(::getpid())), std::string::npos) << evicted;
  ASSERT_TRUE(recorder.until_count(1000));
  EXPECT_GT(recorder.lost, 0U);
  EXPECT_EQ(recorder.messages.size() + recorder.lost, 1000U);
}

TEST_P(EveryPath, AMessageWhoseHandlerThrowsCountsAsDelivered) {
  Node node{config_for(GetParam())};
  Recorder recorder{node.subscriber("t")};
  Publisher publisher = node.publisher("t");
  for (const char* text : {"a", "b"}) ASSERT_EQ(publisher.publish(text), Status::kOk);
  ASSERT_TRUE(eventually([&] {
    try {
      recorder.subscriber.poll([](const Message&) { throw std::runtime_error{"from the handler"}; });
      return false;
    } catch (const std::runtime_error&) {
      return true;
    }
  }));
  ASSERT_TRUE(recorder.until_count(1));
  EXPECT_EQ(recorder.messages, Texts{"b"});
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

TEST(Draining, WaitsForTheBacklogOfTheOnlyRailThatHasAListener) {
  const TopicConfig slow{.delivery = Delivery::kBestEffort, .rate_limit = 100 << 10};
  Config config = config_for(Path::kMirror, slow);
  config.shared_memory = true;
  Node publishing{config};
  config.shared_memory = false;
  config.rails.resize(1);
  Node subscribing{config};
  Recorder recorder{subscribing.subscriber("t")};
  Publisher publisher = publishing.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  for (uint64_t number = 1; number <= 100; ++number) ASSERT_EQ(publisher.publish(payload(number, 1000)), Status::kOk);
  EXPECT_TRUE(publisher.close(kPatience).ok());
  ASSERT_TRUE(recorder.until_count(100));
  EXPECT_EQ(recorder.lost, 0U);
}

TEST(Loans, AreFilledInPlaceAndSendNothingIfDropped) {
  Node node{config_for(Path::kUdp)};
  Recorder recorder{node.subscriber("t")};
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
  ASSERT_TRUE(recorder.until_count(1));
  EXPECT_EQ(recorder.messages, Texts{"hello"});
}

TEST(Loans, StayWritableWhenThePublisherCloses) {
  Node node{config_for(Path::kUdp)};
  Publisher publisher = node.publisher("t");
  Loan loan = publisher.loan(8);
  EXPECT_TRUE(publisher.close(kPatience).ok());
  std::memset(loan.bytes().data(), 1, 8);
  EXPECT_EQ(loan.publish(), Status::kClosed);
  EXPECT_EQ(publisher.publish("late"), Status::kClosed);
  EXPECT_EQ(publisher.publish(bytes_of(payload(1, 1 << 20)), 1s), Status::kClosed);
}

TEST(Publishing, SaysWhyItRefuses) {
  Config config = config_for(Path::kUdp, {.pattern = "a.*"});
  config.memory_limit = 1 << 20;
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
    ADD_FAILURE() << "five buffers of 256 KiB fit in 1 MiB";
  } catch (const Error& error) {
    EXPECT_NE(std::string{error.what()}.find("Raise `memory_limit`"), std::string::npos) << error.what();
  }
}

TEST(Publishing, AFullBufferIsAnOrdinaryAnswer) {
  Node node{config_for(Path::kUdp)};
  Recorder recorder{node.subscriber("t")};
  Publisher publisher = node.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  size_t accepted = 0;
  while (publisher.publish(payload(1, 1008)) == Status::kOk) ++accepted;
  EXPECT_EQ(accepted, 256U);
  EXPECT_EQ(publisher.publish(bytes_of(payload(1, 1008)), 1ms), Status::kBackPressured);
  ASSERT_TRUE(recorder.until_count(accepted));
  EXPECT_EQ(publisher.publish(bytes_of(payload(1, 1008)), kPatience), Status::kOk);
}

size_t count_entries(const char* directory) {
  return std::distance(std::filesystem::directory_iterator{directory}, {});
}

class Closing : public ::testing::Test {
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
  Recorder recorder{node->subscriber("t")};
  Publisher publisher = node->publisher("t");
  node.reset();
  ASSERT_EQ(publisher.publish("still here"), Status::kOk);
  ASSERT_TRUE(recorder.until_count(1));
  EXPECT_TRUE(publisher.close(kPatience).ok());
}

TEST_F(Closing, InTheMiddleOfRepairsLeavesNothingBehind) {
  const Config config = config_for(Path::kUdp, {.buffer = 8 << 20, .repair_budget = 64 << 10});
  PacketLoss loss;
  Node subscribing = detail::NodeAccess::open(config, {}, lossy(open_transport, loss, 1));
  Node publishing{config};
  Recorder recorder{subscribing.subscriber("t")};
  Publisher publisher = publishing.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  loss.probability = 0.5;
  ASSERT_EQ(publisher.publish(std::string(2 << 20, 'x')), Status::kOk);  // Its repairs need 16 s of the budget.
  ASSERT_TRUE(eventually([&] { return subscribing.counter("repairs_received") > 0; }));
  EXPECT_EQ(publisher.close(10ms).behind, 1U);
}

TEST_F(Closing, WithASubscriberThatHearsNothingReportsItAsBehind) {
  const Config config = config_for(Path::kUdp);
  PacketLoss loss;
  Node subscribing = detail::NodeAccess::open(config, {}, lossy(open_transport, loss, 1));
  Node publishing{config};
  Recorder recorder{subscribing.subscriber("t")};
  Publisher publisher = publishing.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  loss.probability = 1;
  ASSERT_EQ(publisher.publish("never arrives"), Status::kOk);
  ASSERT_TRUE(eventually([&] { return loss.dropped > 0 && publishing.counter("data_packets_sent") > 0; }));
  const DrainResult result = publisher.close(300ms);
  EXPECT_FALSE(result.ok());
  EXPECT_EQ(result.behind, 1U);
}

TEST_F(Closing, WhileSubscribersAreJoiningLeavesNothingBehind) {
  for (const Path path : {Path::kUdp, Path::kSharedMemory, Path::kFailover}) {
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
  Config config = config_for(Path::kUdp);
  config.idle = Idle::kSpin;
  config.rails = {{.cpu = cpus.back()}};
  config.housekeeping_cpus = {cpus.front()};
  if (cpus.size() == 1) GTEST_SKIP() << "needs two CPUs";
  {
    const Node node{config};
    const std::map<std::string, std::string> expected{{"fanfare-control", std::to_string(cpus.front())},
                                                      {"fanfare-rail-0", std::to_string(cpus.back())}};
    EXPECT_EQ(threads(), expected);
  }
  config.rails[0].cpu = 1000;
  EXPECT_THROW(Node{config}, ConfigError);
}

}  // namespace
}  // namespace fanfare::testing
