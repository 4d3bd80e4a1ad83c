#include <fanfare/prometheus.h>
#include <gtest/gtest.h>

#include <optional>

namespace fanfare {
namespace {

TEST(Collectable, FollowsALiveNodeAndIsEmptyOnceItIsGone) {
  std::optional<Node> node{std::in_place};
  const auto metrics = prometheus_collectable(*node);
  {
    Publisher publisher = node->publisher("orders");
    ASSERT_EQ(publisher.publish("hello"), Status::kOk);
    double bytes = 0;
    for (const prometheus::MetricFamily& family : metrics->Collect()) {
      if (family.name == "fanfare_published_bytes_total") bytes = family.metric.at(0).counter.value;
    }
    EXPECT_EQ(bytes, 5);
  }
  node.reset();
  EXPECT_TRUE(metrics->Collect().empty());
}

}  // namespace
}  // namespace fanfare
