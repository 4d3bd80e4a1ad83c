// Taking a rail of a running node out of service, and putting it back.
#include <atomic>
#include <future>

#include "tests/integration/api/support.h"

namespace fanfare::test {
namespace {

uint64_t count_on_rail(const Node& node, std::string_view name, int rail) {
  uint64_t total = 0;
  for (const CounterValue& counter : node.counters()) {
    if (counter.name == name && counter.rail == rail) total += counter.value;
  }
  return total;
}

// Empty if the call is accepted.
std::string refusal_of(Node& node, void (Node::*call)(size_t), size_t rail) try {
  (node.*call)(rail);
  return "";
} catch (const Error& error) {
  return error.what();
}

// A rail that has just come back counts as a path only once the peers have been heard on it.
bool takes_out(Node& node, size_t rail) {
  return eventually([&] { return refusal_of(node, &Node::take_rail_out, rail).empty(); });
}

// The flag says whether it is the publisher's node that is serviced.
class RailOut : public testing::TestWithParam<std::tuple<Path, bool>> {};

INSTANTIATE_TEST_SUITE_P(Api, RailOut,
                         testing::Combine(testing::Values(Path::kMirror, Path::kFailover), testing::Bool()),
                         [](const auto& instance) {
                           return name_of({std::get<Path>(instance.param), 0}) +
                                  (std::get<bool>(instance.param) ? "AtPublisher" : "AtSubscriber");
                         });

TEST_P(RailOut, LosesNothingWhileMessagesFlow) {
  const auto [path, at_publisher] = GetParam();
  const Config config = config_for(path);
  Node sender{config};
  Node receiver{config};
  Node& serviced = at_publisher ? sender : receiver;
  Listener listener{receiver.subscriber("t")};
  Publisher publisher = sender.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));

  std::atomic<size_t> delivered = 0;
  const auto flows = [&] {
    const size_t goal = delivered + 100;
    return eventually([&] { return delivered >= goal; });
  };
  std::future<void> maintenance = std::async(std::launch::async, [&] {
    for (const int rail : {0, 1}) {
      ASSERT_TRUE(flows());
      ASSERT_TRUE(takes_out(serviced, rail));
      const uint64_t sent = count_on_rail(serviced, "packets_sent", rail);
      ASSERT_TRUE(flows());
      EXPECT_EQ(count_on_rail(serviced, "packets_sent", rail), sent);
      serviced.put_rail_back(rail);
      EXPECT_TRUE(eventually([&] { return count_on_rail(serviced, "packets_sent", rail) > sent; }));
    }
  });
  size_t published = 0;
  while (maintenance.wait_for(200us) != std::future_status::ready) {
    if (publisher.publish(payload(published, 100)) == Status::kOk) ++published;
    listener.poll();
    delivered = listener.texts.size();
  }
  maintenance.get();

  ASSERT_TRUE(listener.await_messages_or_losses(published));
  EXPECT_EQ(listener.lost, 0U);
  ASSERT_EQ(listener.texts.size(), published);
  for (size_t i = 0; i < published; ++i) ASSERT_EQ(listener.texts[i], payload(i, 100)) << i;
  EXPECT_EQ(listener.told(EventKind::kStreamStarted).size(), 1U);
}

TEST(RailService, RefusesTheLastPathToAPeer) {
  const Config config = config_for(Path::kMirror);
  Config with_one_rail = config;
  with_one_rail.name = "one-rail";
  with_one_rail.rails.pop_back();
  Node sender{config};
  Node receiver{with_one_rail};
  Listener listener{receiver.subscriber("t")};
  Publisher publisher = sender.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));

  const std::string refusal = refusal_of(sender, &Node::take_rail_out, 0);
  EXPECT_NE(refusal.find("it is the last path to one-rail"), std::string::npos) << refusal;
  EXPECT_EQ(refusal_of(sender, &Node::take_rail_out, 1), "");
  EXPECT_NE(refusal_of(sender, &Node::take_rail_out, 0).find("no other rail works"), std::string::npos);
  ASSERT_EQ(publisher.publish("still served"), Status::kOk);
  ASSERT_TRUE(listener.await_messages(1));
  EXPECT_EQ(listener.texts, Texts{"still served"});
}

TEST(RailService, RefusesARailThatTheNodeLacks) {
  Node node{config_for(Path::kMirror)};
  for (const auto call : {&Node::take_rail_out, &Node::put_rail_back})
    EXPECT_EQ(refusal_of(node, call, 2), "there is no rail 2; this node's are numbered from 0 to 1");
}

TEST(RailService, TellsEachChangeOnceWhenTheCallerDrivesTheRails) {
  Config config = config_for(Path::kMirror);
  config.threading = Threading::kCaller;
  Node node{config};
  Listener listener{node.subscriber("t")};
  for (int i = 0; i < 2; ++i) node.take_rail_out(1);
  for (int i = 0; i < 2; ++i) node.put_rail_back(1);
  ASSERT_TRUE(listener.await_events(EventKind::kRailUp));
  ASSERT_EQ(listener.told(EventKind::kRailDown).size(), 1U);
  EXPECT_TRUE(listener.told(EventKind::kRailDown)[0].text.ends_with("taken out of service"));
  ASSERT_EQ(listener.told(EventKind::kRailUp).size(), 1U);
  EXPECT_TRUE(listener.told(EventKind::kRailUp)[0].text.ends_with("back in service"));
}

}  // namespace
}  // namespace fanfare::test
