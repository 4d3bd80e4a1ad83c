// Whole nodes on an InfiniBand subnet that misbehaves.
#include <fanfare/fanfare.h>
#include <gtest/gtest.h>

#include "tests/verbs/double/fabric.h"

namespace fanfare::test {
namespace {

using namespace std::chrono_literals;

class Nodes : public testing::TestWithParam<JoinMethod> {
 protected:
  void TearDown() override {
    EXPECT_EQ(fabric.violations(), std::vector<std::string>{});
    EXPECT_EQ(fabric.counts().open_objects, 0U);
  }

  Node node_on(const fake::Hca& hca) const {
    return Node{
        {.rails = {hca.rail(GetParam())}, .shared_memory = false, .shared_memory_directory = testing::TempDir()}};
  }

  void publish(Publisher& publisher, size_t count) {
    for (const size_t end = published + count; published < end; ++published) {
      ASSERT_EQ(publisher.publish(std::to_string(published)), Status::kOk);
    }
  }

  void expect_all(Subscriber& subscriber) {
    const auto check = [&](const Message& message) {
      const std::string text{reinterpret_cast<const char*>(message.bytes().data()), message.bytes().size()};
      EXPECT_EQ(text, std::to_string(delivered++));
    };
    for (const Instant deadline = Clock::now() + 20s; delivered < published; subscriber.poll(check)) {
      ASSERT_LT(Clock::now(), deadline) << delivered << " of " << published;
      subscriber.wait(100ms);
    }
  }

  fake::Fabric fabric;
  fake::Hca sending = fabric.add_hca();
  fake::Hca receiving = fabric.add_hca();
  size_t published = 0;
  size_t delivered = 0;
};

INSTANTIATE_TEST_SUITE_P(Joins, Nodes, testing::Values(JoinMethod::kRdmaCm, JoinMethod::kDirect),
                         [](const auto& join) { return join.param == JoinMethod::kDirect ? "Direct" : "RdmaCm"; });

TEST_P(Nodes, MessageOneArrivesThoughTheSwitchRoutesLate) {
  Node subscribing = node_on(receiving);
  Node publishing = node_on(sending);
  Subscriber subscriber = subscribing.subscriber("quotes");
  fabric.set_routing_delay(150ms);
  Publisher publisher = publishing.publisher("quotes");
  publish(publisher, 100);
  expect_all(subscriber);
  EXPECT_GT(fabric.counts().unrouted_drops, 0U);
  EXPECT_GT(publishing.counter("repair_sent_bytes"), 0U);
}

TEST_P(Nodes, NothingIsLostToAnyEventInMidStream) {
  Node subscribing = node_on(receiving);
  Node publishing = node_on(sending);
  Subscriber subscriber = subscribing.subscriber("quotes");
  Publisher publisher = publishing.publisher("quotes");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, 20s));

  const auto through = [&](const auto& fault, const auto& cure) {
    const uint64_t joins = fabric.counts().join_requests;
    publish(publisher, 500);
    fault();
    publish(publisher, 500);
    cure();
    publish(publisher, 500);
    expect_all(subscriber);
    EXPECT_GT(fabric.counts().join_requests, joins);
  };
  const auto nothing = [] {};
  through([&] { fabric.restart_manager(fake::Fabric::Restart::kWithReregister); }, nothing);
  for (const fake::Hca& hca : {sending, receiving}) {
    through([&] { hca.change_lid(); }, nothing);
    through([&] { hca.break_queue_pairs(); }, nothing);
    through([&] { hca.set_link(false); }, [&] { hca.set_link(true); });
    through([&] { hca.set_present(false); }, [&] { hca.set_present(true); });
  }
  EXPECT_TRUE(publisher.close(20s).ok());
}

}  // namespace
}  // namespace fanfare::test
