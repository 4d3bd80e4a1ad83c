#include "tools/top/view.h"

#include <gtest/gtest.h>

#include "config/text.h"
#include "tools/top/figures.h"
#include "tools/top/json.h"
#include "tools/top/screen.h"
#include "tools/top/table.h"

namespace fanfare::top {
namespace {

using namespace std::chrono_literals;
using Texts = std::vector<std::string>;

// A feed and a subscriber, which announce once before each test changes their reports.
class Top : public testing::Test {
 protected:
  Top() {
    feed_.channels[0].streams = {{.buffer_bytes = 1024, .followers = {{.subscriber = 5, .node = 2}}}};
    risk_.channels[0].subscribers = 1;
    announce();
  }

  static NodeReport node(uint64_t id, const std::string& name, const std::string& host) {
    const RailReport rail{.name = "udp:eth0", .up = true, .receive_queue_capacity = 100, .receive_queue_low_water = 90};
    return {.node = id,
            .name = name,
            .host = host,
            .pid = 7,
            .rails = {rail, rail},
            .channels = {{.name = "orders", .rail_counters = std::vector<CounterValues>(2)}}};
  }

  View announce() {
    uptime_ += 2s;
    const Instant now = Instant{} + uptime_;
    history_.add({{feed_, now, uptime_}, {risk_, now, uptime_}});
    return make_view("prod", history_.activity(now));
  }

  Texts problems() {
    Texts texts;
    for (const Problem& problem : announce().problems) texts.push_back(problem.name + ": " + problem.text);
    return texts;
  }

  NodeReport feed_ = node(1, "feed", "a");
  NodeReport risk_ = node(2, "risk", "b");
  History history_{3s};
  Duration uptime_{};
};

TEST_F(Top, RatesAreOverThePeersOwnClockAndSurviveAReopenedChannel) {
  feed_.channels[0].counters[Counter::kMessagesPublished] = 3000;
  const View view = announce();
  EXPECT_EQ(view.channels.at(0).message_rate, 1500);
  EXPECT_EQ(view.channels[0].publishers.at(0).name, "feed");
  EXPECT_EQ(view.channels[0].subscribers.at(0).name, "risk");
  EXPECT_TRUE(view.problems.empty());

  announce();
  feed_.channels[0].counters[Counter::kMessagesPublished] = 40;
  EXPECT_EQ(announce().channels[0].message_rate, 10);
}

TEST_F(Top, GapsAreTheWiresOnlyIfTheNodeDroppedNothingItself) {
  risk_.channels[0].rail_counters[1][Counter::kGaps] = 3;
  EXPECT_EQ(problems(), Texts{"wire_loss: risk (b, pid 7) found 3 gaps in orders on udp:eth0"});
  risk_.rails[1].counters[Counter::kReceiveDrops] = 1;
  risk_.rails[1].longest_pause = 20ms;
  EXPECT_EQ(problems(),
            Texts{"receive_queue_full: risk (b, pid 7) dropped 1 packet on udp:eth0; its longest pause was 20ms"});
  announce();
  EXPECT_EQ(problems(), Texts{});
}

TEST_F(Top, AnEmptyUdQueueCountsAsFullThoughNothingCountsItsDrops) {
  risk_.rails[0].transport = TransportKind::kVerbs;
  risk_.rails[0].receive_queue_low_water = 0;
  EXPECT_EQ(announce().problems.at(0).kind, ProblemKind::kReceiveQueueFull);
}

TEST_F(Top, ASubscriberIsBlamedOnceItsLagLasts) {
  feed_.channels[0].streams[0].followers[0].lag_bytes = 1024;
  EXPECT_EQ(problems(), Texts{});
  announce();
  EXPECT_EQ(problems(), Texts{"slow_subscriber: risk (b, pid 7) is 1KiB behind feed on orders"});
}

TEST_F(Top, LagInTimeCountsThoughTheBufferIsNearlyEmpty) {
  FollowerReport& follower = feed_.channels[0].streams[0].followers[0];
  follower = {.subscriber = 5, .node = 2, .lag_bytes = 96, .lag_messages = 3, .lag_time = 1s};
  announce();
  announce();
  EXPECT_EQ(problems(), Texts{});
  follower.lag_time = 4s;
  EXPECT_EQ(problems(), Texts{"slow_subscriber: risk (b, pid 7) is 96B behind feed on orders (4s, 3 messages)"});
  EXPECT_EQ(announce().subscribers.at(0).state, "slow");
}

TEST_F(Top, EverySubscriberHasARowThoughItsNodeIsUnheardOrItsPublisherLeavesItOut) {
  risk_.channels[0].subscribers = 2;
  risk_.channels[0].observers = 1;
  feed_.channels[0].streams[0].absentees = {
      {.subscriber = 6, .node = 3, .process = "audit (c, pid 8)", .lag_bytes = 64, .silent = true}};
  Texts rows;
  for (const SubscriberRow& row : announce().subscribers) {
    rows.push_back(row.process + " " + row.state + (row.measured ? "" : " unmeasured"));
  }
  EXPECT_EQ(rows, (Texts{"audit (c, pid 8) silent", "risk (b, pid 7) ok", "risk (b, pid 7) ok unmeasured",
                         "risk (b, pid 7) observer unmeasured"}));
  EXPECT_EQ(problems(),
            Texts{"subscriber_silent: audit (c, pid 8) is stopped, dead or cut off, and 64B behind feed on orders"});
}

TEST_F(Top, AStatedCauseComesFirstAndItsVictimIsNotBlamed) {
  feed_.channels[0].streams[0].followers[0] = {.subscriber = 5, .node = 2, .evicted = true, .unreachable = true};
  feed_.problems = {{.kind = "a_later_kind", .peer = 2, .text = "mend it"}};
  risk_.channels[0].counters[Counter::kLostNetwork] = 1;
  EXPECT_EQ(problems(), (Texts{"a_later_kind: feed (a, pid 7) says: mend it",
                               "messages_lost: risk (b, pid 7) lost 1 message of orders: not repaired in time"}));
}

TEST_F(Top, OldLossOnAChannelThatWasOnlyJustHeardOfIsNoProblem) {
  risk_.channels.push_back({.name = "fills", .subscribers = 1});
  risk_.channels[1].counters[Counter::kLostNetwork] = 9;
  EXPECT_EQ(problems(), Texts{});
}

TEST_F(Top, WhatAPublisherDroppedIsLostToItsSubscribers) {
  risk_.channels[0].counters[Counter::kLostDropped] = 2;
  EXPECT_EQ(problems(),
            Texts{"messages_lost: risk (b, pid 7) lost 2 messages of orders: their publisher dropped them"});
  EXPECT_EQ(announce().channels.at(0).lost, 2U);
}

TEST_F(Top, ASuspectStreamIsShownUntilItRecoversAndABriefOneForAWindow) {
  CounterValues& counters = risk_.channels[0].counters;
  counters[Counter::kSuspicions] = 1;
  announce();
  announce();
  EXPECT_EQ(problems(), Texts{"stream_suspect: risk (b, pid 7) has 1 suspect stream of orders, not yet recovered"});
  counters[Counter::kSuspicions] = counters[Counter::kRecoveries] = 3;
  EXPECT_EQ(problems(), Texts{"stream_suspect: risk (b, pid 7) found orders suspect 2 times, and recovered from 3"});
  announce();
  EXPECT_EQ(problems(), Texts{});
}

TEST_F(Top, AStreamThatVanishedDoesNotStaySuspect) {
  risk_.channels[0].counters[Counter::kSuspicions] = risk_.channels[0].counters[Counter::kStreamsVanished] = 1;
  EXPECT_EQ(problems().size(), 2U);
  announce();
  EXPECT_EQ(problems(), Texts{});
}

TEST_F(Top, AMissedDeadlineHasOneLineWhileItStandsAndOneAfterwards) {
  risk_.counters[Counter::kDeadlineMisses] = 1;
  risk_.problems = {{.kind = "deadline_missed", .text = "deadline missed on orders"}};
  EXPECT_EQ(problems(), Texts{"deadline_missed: risk (b, pid 7) says: deadline missed on orders"});
  risk_.counters[Counter::kDeadlineRecoveries] = 1;
  risk_.problems.clear();
  EXPECT_EQ(problems(), Texts{"deadline_missed: risk (b, pid 7) missed 1 deadline, and recovered from 1"});
  EXPECT_EQ(problems(), Texts{});
}

TEST_F(Top, TheWorstComesFirst) {
  risk_.channels.push_back({.name = "quiet", .subscribers = 1});
  announce();
  feed_.channels[0].counters[Counter::kMessagesPublished] = 1000;
  feed_.rails[1].silent_peers = 1;
  risk_.channels[1].counters[Counter::kLostExpired] = 1;
  const View view = announce();
  ASSERT_EQ(view.problems.size(), 2U);
  EXPECT_EQ(view.problems[0].kind, ProblemKind::kMessagesLost);
  EXPECT_EQ(view.channels[0].name, "quiet");
  EXPECT_EQ(view.nodes[0].name, "risk");
}

TEST_F(Top, AnyNamesFitAnyScreenWithoutControlCodes) {
  risk_.name = "\x1b]0;x\x07\xc2\x9b\xff" + std::string(150, 'r');
  risk_.rails[1].up = false;
  for (int i = 0; i < 40; ++i)
    feed_.channels.push_back({.name = "行情.株式.東京証券取引所." + std::to_string(i), .streams = {{}}});
  const View view = announce();
  for (const ScreenSize size : {ScreenSize{1, 1}, {20, 5}, {80, 24}, {160, 50}}) {
    const std::vector<Line> lines = draw(view, size);
    EXPECT_LE(lines.size(), size.rows);
    for (const Line& line : lines) {
      EXPECT_LE(width_of(line.text), size.columns) << line.text;
      EXPECT_TRUE(is_printable(line.text)) << line.text;
    }
  }
  std::string screen;
  for (const Line& line : draw(view, {80, 24})) screen += line.text + '\n';
  for (const char* part : {"rail_down", "CHANNEL", " more\n", "STATE"})
    EXPECT_NE(screen.find(part), std::string::npos) << part;
  for (const char c : to_json(view)) ASSERT_TRUE(c >= ' ' && c <= '~');
}

TEST(Layout, WideCharactersTakeTwoCellsAndAreNeverSplit) {
  EXPECT_EQ(width_of("é行情"), 5U);
  EXPECT_EQ(clip("行情行情", 6), "行情~");
  EXPECT_EQ(tabulate({{"A"}, {"N", Column::kNumber}, {"X", Column::kExtra}}, {{"abcdefgh", "123", "9"}}, 10),
            (Texts{"A        N", "abcde~ 123"}));
}

TEST(Layout, FiguresAreShort) {
  EXPECT_EQ(count_text(0), "0");
  EXPECT_EQ(count_text(12'345), "12.3k");
  EXPECT_EQ(bytes_text(1.5 * (1 << 20)), "1.5MiB");
  EXPECT_EQ(duration_text(250us), "250us");
  EXPECT_EQ(duration_text(90min), "1.5h");
}

}  // namespace
}  // namespace fanfare::top
