#include <arpa/inet.h>

#include <fstream>
#include <iomanip>
#include <map>
#include <set>
#include <sstream>

#include "config/units.h"
#include "tests/integration/shared_memory/bus.h"

namespace fanfare::test {
namespace {

using MarketData = EitherPath;
INSTANTIATE_TEST_SUITE_P(Paths, MarketData, default_path_first(), path_name);

constexpr const char* kSymbols = "topics: {md.eq.*: {channels: 8, buffer: 256KiB}}";

// Whether the kernel has any socket in the group.
bool is_joined(uint32_t address) {
  std::ostringstream table;
  std::ostringstream entry;
  table << std::ifstream{"/proc/net/igmp"}.rdbuf();
  entry << std::hex << std::uppercase << std::setw(8) << std::setfill('0') << htonl(address);
  return table.str().find(entry.str()) != std::string::npos;
}

TEST_P(MarketData, TenThousandTopicsShareEightStreams) {
  Node feed{config(kSymbols)};
  Node strategy{config(kSymbols)};
  Listener all{strategy.subscriber("md.eq.*")};
  Publisher quotes = feed.publisher("md.eq.*");
  for (int symbol = 0; symbol < 10'000; ++symbol) {
    const Topic topic = quotes.topic("md.eq.S" + std::to_string(symbol));
    ASSERT_EQ(topic.publish(topic.name()), Status::kOk);
  }

  ASSERT_TRUE(all.await_messages(10'000));
  EXPECT_EQ(all.topics, all.texts);
  EXPECT_EQ(std::set(all.topics.begin(), all.topics.end()).size(), 10'000U);
  std::map<uint64_t, uint64_t> counts;
  for (size_t i = 0; i < all.streams.size(); ++i) ASSERT_EQ(all.sequences[i], ++counts[all.streams[i]]);
  EXPECT_EQ(counts.size(), 8U);
  EXPECT_EQ(strategy.counter("local_streams"), shares_memory() ? 8U : 0U);
}

TEST_P(MarketData, TopicsOfOneChannelSharePackets) {
  Config caller = config("threading: caller\ntopics: {md.eq.*: {channels: 1, buffer: 256KiB}}");
  Node feed{caller};
  caller.shared_memory = false;  // Packets need a subscriber on the rails.
  caller.threading = Threading::kDedicated;
  Node strategy{caller};
  Listener all{strategy.subscriber("md.eq.*")};
  Publisher quotes = feed.publisher("md.eq.*");
  ASSERT_TRUE(quotes.wait_for_subscribers(1, kPatience));
  for (int symbol = 0; symbol < 10; ++symbol) {
    ASSERT_EQ(quotes.topic("md.eq.S" + std::to_string(symbol)).publish(std::string(64, 'q'), Send::kMore), Status::kOk);
  }
  ASSERT_TRUE(quotes.close(kPatience).ok());
  ASSERT_TRUE(all.await_messages(10));
  EXPECT_EQ(feed.counter("data_packets_sent"), 1U);
}

TEST_F(Bus, APatternPublishesOnlyThroughHandlesThatItMatches) {
  Node feed{config("topics: {md.eq.*: {channels: 2, buffer: 64KiB}, orders: {}}")};
  Publisher quotes = feed.publisher("md.eq.*");
  EXPECT_EQ(quotes.publish("quote"), Status::kNeedsTopic);
  EXPECT_THROW(quotes.topic("orders"), ConfigError);
  EXPECT_THROW(quotes.topic("md.eq.*"), ConfigError);
  EXPECT_EQ(quotes.topic("md.eq.AAPL").name().data(), quotes.topic("md.eq.AAPL").name().data());
}

TEST_F(Bus, AGroupIsJoinedWhenNeededAndLeftWithItsLastSubscription) {
  const uint32_t base = parse_ipv4("239.128.0.0") + std::random_device{}() % 0x10000 * 16;
  const uint32_t shared = base + 1;
  const uint32_t other = base + 2;
  Node node{config("groups: 8\ngroup_base: " + format_ipv4(base) +
                   "\ntopics: {md.eq.*: {channels: 1, group: 0}, news: {group: 0}, orders: {group: 1}}")};
  Subscriber first = node.subscriber("md.eq.AAPL");
  EXPECT_TRUE(is_joined(shared));
  EXPECT_FALSE(is_joined(other));

  // Leaves are done in order, so once `orders` has come and gone, any leave before it is done too.
  const auto is_still_joined = [&] {
    first.subscribe("orders");
    return is_joined(other) && first.unsubscribe("orders") && eventually([&] { return !is_joined(other); }) &&
           is_joined(shared);
  };
  first.subscribe("md.eq.MSFT");
  ASSERT_TRUE(first.unsubscribe("md.eq.AAPL"));
  EXPECT_TRUE(is_still_joined()) << "another topic of the channel needs it";
  first.subscribe("news");
  ASSERT_TRUE(first.unsubscribe("md.eq.MSFT"));
  EXPECT_TRUE(is_still_joined()) << "another channel of the group needs it";
  {
    const Subscriber second = node.subscriber("news");
    ASSERT_TRUE(first.unsubscribe("news"));
    EXPECT_TRUE(is_still_joined()) << "another subscriber needs it";
  }
  EXPECT_TRUE(eventually([&] { return !is_joined(shared); }));
}

TEST_P(MarketData, SymbolsAreAddedAndDroppedWhileRunning) {
  const Config one_channel = config("topics: {md.eq.*: {channels: 1, buffer: 64KiB}}");
  Node feed{one_channel};
  Node strategy{one_channel};
  Listener some{strategy.subscriber("md.eq.LAST")};
  Publisher quotes = feed.publisher("md.eq.*");
  const auto round = [&] {
    some.topics.clear();
    for (const char* topic : {"md.eq.A", "md.eq.B", "md.eq.LAST"})
      EXPECT_EQ(quotes.topic(topic).publish(""), Status::kOk);
    EXPECT_TRUE(some.poll_until([&] { return !some.topics.empty() && some.topics.back() == "md.eq.LAST"; }));
    return some.topics;
  };

  EXPECT_EQ(round(), (Texts{"md.eq.LAST"}));
  some.subscriber.subscribe("md.eq.B");
  EXPECT_EQ(round(), (Texts{"md.eq.B", "md.eq.LAST"}));
  some.subscriber.subscribe("md.eq.*");
  EXPECT_EQ(round(), (Texts{"md.eq.A", "md.eq.B", "md.eq.LAST"}));
  EXPECT_TRUE(some.subscriber.unsubscribe("md.eq.B"));
  EXPECT_EQ(round(), (Texts{"md.eq.A", "md.eq.B", "md.eq.LAST"}));
  EXPECT_TRUE(some.subscriber.unsubscribe("md.eq.*"));
  EXPECT_EQ(round(), (Texts{"md.eq.LAST"}));
  EXPECT_FALSE(some.subscriber.unsubscribe("md.eq.A"));
  EXPECT_TRUE(some.told(EventKind::kLoss).empty());
}

TEST_P(MarketData, AChannelThatIsDroppedAndAddedAgainRepeatsNothing) {
  const Config small = config("topics: {'*': {buffer: 64KiB}}");
  Node feed{small};
  Node strategy{small};
  Publisher orders = feed.publisher("orders");
  Listener listener{strategy.subscriber("other")};
  Texts sent;
  for (size_t visit = 1; visit <= 20; ++visit) {
    listener.subscriber.subscribe("orders");
    ASSERT_TRUE(listener.await_events(EventKind::kStreamStarted, visit));
    ASSERT_EQ(orders.publish(sent.emplace_back(std::to_string(visit))), Status::kOk);
    ASSERT_TRUE(listener.await_messages(visit));
    ASSERT_TRUE(listener.subscriber.unsubscribe("orders"));
  }
  EXPECT_EQ(listener.texts, sent);
  EXPECT_TRUE(eventually([&] { return orders.subscriber_count() == 0; }));
}

TEST_P(MarketData, AHandlerMaySwapSubscriptions) {
  const Config small = config("topics: {'*': {buffer: 64KiB}}");
  Node feed{small};
  Node strategy{small};
  Listener listener{strategy.subscriber("old")};
  Publisher old = feed.publisher("old");
  ASSERT_EQ(old.publish("move"), Status::kOk);
  ASSERT_EQ(old.publish("unwanted"), Status::kOk);
  const auto swap = [&](const Message&) {
    EXPECT_TRUE(listener.subscriber.unsubscribe("old"));
    listener.subscriber.subscribe("new");
  };
  ASSERT_TRUE(eventually([&] { return listener.subscriber.poll(swap) > 0; }));
  Publisher fresh = feed.publisher("new");
  ASSERT_EQ(fresh.publish("wanted"), Status::kOk);
  ASSERT_TRUE(listener.await_messages(1));
  EXPECT_EQ(listener.texts, Texts{"wanted"});
}

TEST_P(MarketData, ALossEventNamesTheChannel) {
  const Config skipping = config("topics: {md.eq.*: {channels: 1, buffer: 64KiB, slow_subscriber: skip}}");
  Node feed{skipping};
  Node strategy{skipping};
  Listener slow{strategy.subscriber("md.eq.AAPL")};
  Publisher quotes = feed.publisher("md.eq.*");
  ASSERT_TRUE(slow.await_events(EventKind::kStreamStarted));
  const std::vector<std::byte> quote(1000);
  for (int i = 0; i < 300; ++i) ASSERT_EQ(quotes.topic("md.eq.AAPL").publish(quote, kPatience), Status::kOk);

  ASSERT_TRUE(slow.poll_until([&] { return !slow.sequences.empty() && slow.sequences.back() == 300; }));
  uint64_t lost = 0;
  for (const Listener::Told& loss : slow.told(EventKind::kLoss)) {
    EXPECT_EQ(loss.channel, "md.eq.*#0");
    lost += loss.event.count;
  }
  EXPECT_GT(lost, 0U);
  EXPECT_EQ(lost + slow.texts.size(), 300U);
}

TEST_P(MarketData, AWildcardGetsMessageOneOfChannelsThatAppearLater) {
  const Config mixed = config("topics: {md.eq.*: {channels: 2, buffer: 64KiB}, '**': {buffer: 64KiB}}");
  Node strategy{mixed};
  Listener all{strategy.subscriber("md.**")};
  Node feed{mixed};
  Publisher anything = feed.publisher("**");
  for (const char* topic : {"orders.new", "md.eq.AAPL", "md.fx.EURUSD", "md"}) {
    ASSERT_EQ(anything.topic(topic).publish("first"), Status::kOk);
  }
  ASSERT_TRUE(all.await_messages(3));
  ASSERT_EQ(anything.topic("md.later.still").publish("first"), Status::kOk);
  ASSERT_TRUE(all.await_messages(4));

  std::sort(all.topics.begin(), all.topics.end());
  EXPECT_EQ(all.topics, (Texts{"md", "md.eq.AAPL", "md.fx.EURUSD", "md.later.still"}));
  EXPECT_EQ(all.sequences, std::vector<uint64_t>(4, 1));
}

TEST_P(MarketData, AMessageGivesItsTopicStreamSequenceAndSendTime) {
  const Config stamped = config("topics: {md.eq.*: {channels: 1, buffer: 64KiB, timestamps: true}, md.plain: {}}");
  Node feed{stamped};
  Node strategy{stamped};
  Listener listener{strategy.subscriber("md.**")};
  Publisher publisher = feed.publisher("md.**");
  const auto before = std::chrono::system_clock::now();
  ASSERT_EQ(publisher.topic("md.eq.A").publish("a"), Status::kOk);
  ASSERT_EQ(publisher.topic("md.eq.LONGER").publish("b"), Status::kOk);
  const auto after = std::chrono::system_clock::now();
  ASSERT_TRUE(listener.await_messages(2));
  ASSERT_EQ(publisher.topic("md.plain").publish("c"), Status::kOk);
  ASSERT_TRUE(listener.await_messages(3));

  EXPECT_EQ(listener.texts, (Texts{"a", "b", "c"}));
  EXPECT_EQ(listener.topics, (Texts{"md.eq.A", "md.eq.LONGER", "md.plain"}));
  EXPECT_EQ(listener.sequences, (std::vector<uint64_t>{1, 2, 1}));
  EXPECT_EQ(listener.streams[0], listener.streams[1]);
  EXPECT_NE(listener.streams[0], listener.streams[2]);
  const auto starts = listener.told(EventKind::kStreamStarted);
  EXPECT_EQ(std::count_if(starts.begin(), starts.end(), [&](auto& s) { return s.event.stream == listener.streams[0]; }),
            1);
  EXPECT_TRUE(before <= listener.send_times[0] && listener.send_times[0] <= listener.send_times[1] &&
              listener.send_times[1] <= after);
  EXPECT_FALSE(listener.send_times[2]);
}

TEST_P(MarketData, AThousandIdleChannelsEachStillDeliver) {
  const Config many = config("topics: {idle.*: {buffer: 64KiB}}");
  Node feed{many};
  Node strategy{many};
  Listener all{strategy.subscriber("idle.*")};
  Publisher publisher = feed.publisher("idle.*");
  std::vector<Topic> topics;
  topics.reserve(1000);
  for (int i = 0; i < 1000; ++i) topics.push_back(publisher.topic("idle." + std::to_string(i)));
  ASSERT_TRUE(all.await_events(EventKind::kStreamStarted, 1000));
  for (const Topic& topic : topics) ASSERT_EQ(topic.publish(topic.name()), Status::kOk);
  ASSERT_TRUE(all.await_messages(1000));
  EXPECT_EQ(std::set(all.texts.begin(), all.texts.end()).size(), 1000U);
}

class Mismatch : public Bus {
 protected:
  void expect_both_told(const std::string& publishers_yaml, const std::string& subscribers_yaml,
                        const std::string& publishers_value, const std::string& subscribers_value) {
    Node feed{config(publishers_yaml)};
    Node strategy{config(subscribers_yaml)};
    Publisher publisher = feed.publisher("md.eq.AAPL");
    Listener listener{strategy.subscriber("md.eq.AAPL")};

    ASSERT_TRUE(listener.await_events(EventKind::kMismatch));
    expect_values(listener.told(EventKind::kMismatch)[0].text, subscribers_value, publishers_value);
    std::string told;
    ASSERT_TRUE(eventually([&] {
      publisher.poll([&](const Event& event) { told += event.kind == EventKind::kMismatch ? event.text : ""; });
      return !told.empty();
    }));
    expect_values(told, publishers_value, subscribers_value);
  }

 private:
  static void expect_values(const std::string& text, const std::string& here, const std::string& there) {
    EXPECT_NE(text.find(" is " + here + " here but " + there + " on "), std::string::npos) << text;
  }
};

TEST_F(Mismatch, OfType) {
  expect_both_told("topics: {md.eq.*: {type: Quote/1}}", "topics: {md.eq.*: {type: Quote/2}}", "\"Quote/1\"",
                   "\"Quote/2\"");
}

TEST_F(Mismatch, OfTypeOnASharedChannel) {
  expect_both_told("topics: {md.eq.*: {channels: 8, type: A}}", "topics: {md.eq.*: {channels: 8, type: B}}", "\"A\"",
                   "\"B\"");
}

TEST_F(Mismatch, OfGroups) { expect_both_told("groups: 64", "groups: 100", "64", "100"); }

TEST_F(Mismatch, OfPacketSize) {
  expect_both_told("rails: [{transport: udp, packet_size: 1024}]", "rails: [{transport: udp, packet_size: 4096}]",
                   "1024", "4096");
}

TEST_F(Mismatch, OfChannels) {
  expect_both_told("topics: {md.eq.*: {channels: 8}}", "topics: {md.eq.*: {channels: 5}}", "8 (for md.eq.*)",
                   "5 (for md.eq.*)");
}

}  // namespace
}  // namespace fanfare::test
