// The threads and descriptors that a node takes, and gives back whenever it closes.
#include <filesystem>
#include <fstream>
#include <optional>

#include "middleware/node/node_access.h"
#include "tests/integration/api/support.h"
#include "tools/demo/lossy_transport.h"
#include "transport/open.h"

namespace fanfare::test {
namespace {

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
