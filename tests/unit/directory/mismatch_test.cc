#include <gtest/gtest.h>

#include "tests/unit/directory/domain.h"

namespace fanfare::test {
namespace {

// Without the peer's name and the cure, which every mismatch ends in.
std::vector<std::string> told(const Member& member) {
  std::vector<std::string> all;
  all.reserve(member.mismatches.size());
  for (const Said& said : member.mismatches)
    all.push_back(said.channel + "|" + said.text.substr(0, said.text.rfind(" on ")));
  return all;
}

using Texts = std::vector<std::string>;

TEST(Mismatch, TypesAreToldOnceToBothSides) {
  Domain domain;
  Member& pub = domain.add("feed");
  Member& sub = domain.add("strategy");
  sub.subscribe("orders", {"orders"}, "Order.v1");
  domain.run_for(400ms);
  pub.publish("orders", "Order.v2");
  domain.run_for(20ms);
  ASSERT_EQ(pub.mismatches.size(), 1U);
  EXPECT_EQ(
      pub.mismatches[0].text,
      R"(type of orders is "Order.v2" here but "Order.v1" on strategy (host, pid 2); give both the same setting)");
  EXPECT_EQ(told(sub), Texts{R"(orders|type of orders is "Order.v1" here but "Order.v2")"});
  pub.publish("fills");
  domain.run_for(10s);
  EXPECT_EQ(pub.mismatches.size() + sub.mismatches.size(), 2U);
}

TEST(Mismatch, ASideWithNoTypeAcceptsAnyAndTwoPublishersDoNotDisagree) {
  Domain domain;
  Member& one = domain.add("one");
  one.publish("orders", "A");
  domain.add("other").publish("orders", "B");
  Member& sub = domain.add("sub");
  sub.subscribe("orders", {"orders"});
  domain.run_for(2s);
  EXPECT_EQ(sub.directory.peers().size(), 2U);
  EXPECT_EQ(one.mismatches.size() + sub.mismatches.size(), 0U);
}

TEST(Mismatch, GroupsAndPacketSizeReachASubscriberWithOnlyAPatternButNoBystander) {
  Domain domain;
  Member& pub = domain.add("pub", {}, 2);
  Member& sub = domain.add("sub", {}, 2);
  Member& bystander = domain.add("bystander");
  sub.self.groups = 64;
  sub.self.rails[1].packet_size = 512;
  bystander.self.groups = 3;
  pub.publish("sensors.imu");
  sub.subscribe("sensors.*", {});
  bystander.subscribe("orders", {"orders"});
  domain.run_for(100ms);
  const auto sorted = [](Texts texts) { return std::set(texts.begin(), texts.end()); };
  EXPECT_EQ(sorted(told(pub)), sorted({"|groups is 256 here but 64", "|packet_size on udp:eth1 is 1472 here but 512"}));
  EXPECT_EQ(sorted(told(sub)), sorted({"|groups is 64 here but 256", "|packet_size on udp:eth1 is 512 here but 1472"}));
  EXPECT_TRUE(bystander.mismatches.empty());
}

struct Sharing {
  std::string name;
  std::vector<TopicConfig> publisher_entries;
  std::vector<std::string> published;
  std::vector<TopicConfig> subscriber_entries;
  std::string pattern;
  std::vector<std::string> subscribed;
  Texts publisher_is_told;
  Texts subscriber_is_told;
};

TopicConfig shared(const std::string& pattern, uint32_t channels) { return {.pattern = pattern, .channels = channels}; }

TEST(Mismatch, ChannelsAreToldExactlyWhenATopicWouldTakeDifferentOnes) {
  const std::string unset = "unset (a channel for each topic)";
  const std::vector<Sharing> cases{
      {"different counts",
       {shared("md.*", 2)},
       {"md.*#0", "md.*#1"},
       {shared("md.*", 8)},
       "md.AAPL",
       {"md.*#5"},
       {"|channels of md.* is 2 (for md.*) here but 8 (for md.*)"},
       {"md.*#5|channels of md.* is 8 (for md.*) here but 2 (for md.*)"}},
      {"only the publisher shares",
       {shared("md.*", 1)},
       {"md.*#0"},
       {},
       "**",
       {},
       {"md.*#0|channels of md.* is 1 (for md.*) here but " + unset},
       {"|channels of md.* is " + unset + " here but 1 (for md.*)"}},
      {"only the subscriber shares",
       {},
       {"md.AAPL"},
       {shared("md.*", 1)},
       "md.*",
       {"md.*#0"},
       {"md.AAPL|channels of md.* is " + unset + " here but 1 (for md.*)"},
       {"md.*#0|channels of md.* is 1 (for md.*) here but " + unset}},
      {"different patterns",
       {shared("md.**", 1)},
       {"md.**#0"},
       {shared("*.eq.*", 1)},
       "md.eq.X",
       {"*.eq.*#0"},
       {"md.**#0|channels of md.** is 1 (for md.**) here but 1 (for *.eq.*)"},
       {"*.eq.*#0|channels of *.eq.* is 1 (for *.eq.*) here but 1 (for md.**)"}},
      {"only the subscriber carves a topic out",
       {shared("md.*", 1)},
       {"md.*#0"},
       {shared("md.*", 1), {.pattern = "md.SPY"}},
       "md.*",
       {"md.*#0", "md.SPY"},
       {"md.*#0|channels of md.* is 1 (for md.*) here but " + unset},
       {"md.SPY|channels of md.* is " + unset + " here but 1 (for md.*)"}},
      {"both carve it out, and one file is a subset",
       {shared("md.*", 1), {.pattern = "md.SPY"}},
       {"md.*#0", "md.SPY"},
       {{.pattern = "md.SPY"}},
       "md.SPY",
       {"md.SPY"},
       {},
       {}},
      {"they differ on topics that nobody wants",
       {shared("md.*", 1), shared("fx.*", 2)},
       {"md.*#0", "fx.*#0"},
       {shared("md.*", 1), shared("fx.*", 4)},
       "md.*",
       {"md.*#0"},
       {},
       {}},
  };
  for (const Sharing& sharing : cases) {
    SCOPED_TRACE(sharing.name);
    Domain domain;
    Member& pub = domain.add("pub", sharing.publisher_entries);
    for (const std::string& channel : sharing.published) pub.publish(channel);
    domain.run_for(400ms);
    Member& sub = domain.add("sub", sharing.subscriber_entries);
    domain.run_for(1ms);
    sub.subscribe(sharing.pattern, sharing.subscribed);
    domain.run_for(100ms);
    EXPECT_EQ(told(pub), sharing.publisher_is_told);
    EXPECT_EQ(told(sub), sharing.subscriber_is_told);
  }
}

}  // namespace
}  // namespace fanfare::test
