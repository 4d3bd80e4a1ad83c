#include <gmock/gmock.h>

#include <fstream>

#include "middleware/diagnosis/clock_monitor.h"
#include "middleware/diagnosis/kernel_monitor.h"
#include "middleware/diagnosis/lag_history.h"
#include "middleware/diagnosis/probe.h"

namespace fanfare::diagnosis {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

double seconds(Duration time) { return std::chrono::duration<double>{time}.count(); }

class Stated : public testing::Test, public Peers {
 protected:
  std::string describe(uint64_t /*node*/) const override { return "feed"; }

  std::vector<std::string> details() {
    problems.expire(now);
    std::vector<std::string> all;
    for (const ProblemReport& problem : problems.report()) all.push_back(problem.detail);
    return all;
  }

  Instant now = Instant{} + 1h;
  std::vector<std::string> log;
  Problems problems{[this](LogLevel, std::string line) { log.push_back(std::move(line)); }};
};

TEST_F(Stated, AProblemIsLoggedOnceAndEndsAtItsTime) {
  const Problems::Key key{Problems::Kind::kUnicastBlocked, 7, 1, "to"};
  problems.state(key, "first\x1b", "feed", now + 1s);
  problems.state(key, "second", "feed", now + 2s);
  problems.expire(now + 1s);
  EXPECT_EQ(problems.report().at(0).text, "second");
  EXPECT_TRUE(problems.is_blocked(7, 1));
  EXPECT_FALSE(problems.is_blocked(7, 0) || problems.is_blocked(8, 1));
  problems.expire(now + 2s);
  EXPECT_FALSE(problems.any_blocked());
  EXPECT_THAT(log, ElementsAre("unicast_blocked: first\\x1b", "unicast_blocked to feed: no longer seen"));
}

TEST_F(Stated, OneKindCannotCrowdOutAnother) {
  for (uint64_t peer = 1; peer <= 1000; ++peer) problems.state({Problems::Kind::kUnicastBlocked, peer}, "text");
  EXPECT_EQ(log.back(), "unicast_blocked: no more than these 64 are listed");
  problems.state({Problems::Kind::kClockSkew}, "text");
  EXPECT_EQ(problems.report().size(), 65U);
}

class Clocks : public Stated {
 protected:
  Clocks() { report.channels.emplace_back(ChannelReport{.name = "t"}).counters.durations.sum_nanoseconds = 1; }

  bool is_flagged_after(int samples, Duration offset, Duration error) {
    for (int i = 0; i < samples; ++i) clocks.add(1, {offset, error}, now += 2s);
    clocks.on_stream(1, "t", now);
    NodeReport copy = report;
    clocks.annotate(copy, now);
    return copy.channels[0].latency_skewed;
  }

  ClockMonitor clocks{*this, problems};
  NodeReport report;
};

TEST_F(Clocks, NeitherASlowLopsidedPathNorOneBadSampleIsSkew) {
  EXPECT_FALSE(is_flagged_after(20, 49ms, 50ms));
  EXPECT_FALSE(is_flagged_after(5, 10us, 20us));
  EXPECT_FALSE(is_flagged_after(1, 8ms, 1us));
  EXPECT_FALSE(is_flagged_after(5, 10us, 20us));
  EXPECT_THAT(log, IsEmpty());
}

TEST_F(Clocks, AClockThatIsSetWrongAndThenRightIsFollowed) {
  EXPECT_FALSE(is_flagged_after(8, 0s, 10us));
  EXPECT_FALSE(is_flagged_after(1, -2500us, 100us));
  EXPECT_TRUE(clocks.wants_sample(1));
  EXPECT_TRUE(is_flagged_after(2, -2500us, 100us));
  EXPECT_THAT(log, ElementsAre(HasSubstr("feed is 2.50 ms behind this node's, give or take 0.10 ms")));
  EXPECT_TRUE(is_flagged_after(2, 0s, 80ms));
  EXPECT_FALSE(is_flagged_after(3, 0s, 100us));
  EXPECT_THAT(details(), IsEmpty());
}

// A host's files, as far as the monitor reads them.
class Kernel : public Stated {
 protected:
  void write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream{root / name} << text;
  }

  void count_filtered(int count) {
    write("proc/thread-self/net/netstat", "TcpExt: Other IPReversePathFilter\nTcpExt: 99 " + std::to_string(count) +
                                              "\nIpExt: InCsumErrors\nIpExt: 0\n");
  }

  void check(const KernelMonitor::Symptoms& symptoms) { monitor.check(symptoms, now += 2s); }

  std::filesystem::path root =
      std::filesystem::path{testing::TempDir()} / testing::UnitTest::GetInstance()->current_test_info()->name();
  KernelMonitor monitor{0, "eth0", problems, root};
};

TEST_F(Kernel, EachCounterIsNamedOnlyWithASymptomThatItExplains) {
  check({});
  write("proc/thread-self/net/snmp", "Udp: RcvbufErrors InCsumErrors MemErrors\nUdp: 1 2 3\nUdpLite: X\nUdpLite: 0\n");
  write("proc/thread-self/net/softnet_stat", "000000ff 0000000a 00000000\n000000ff 00000010 00000007\n");
  write("proc/sys/net/core/netdev_max_backlog", "1000\n");
  write("sys/class/net/eth0/statistics/rx_missed_errors", "4\n");
  write("sys/class/net/eth0/statistics/rx_length_errors", "1\n");
  check({.unheard = true});
  EXPECT_THAT(details(), IsEmpty());
  check({.gaps = true});
  EXPECT_THAT(details(), ElementsAre("adapter_ring", "backlog", "bad_frames", "checksum"));
  EXPECT_THAT(log[1],
              HasSubstr("26 packets at a CPU's full backlog queue. Raise net.core.netdev_max_backlog, now 1000"));

  now += 10s;
  write("proc/thread-self/net/snmp", "Udp: RcvbufErrors InCsumErrors MemErrors\nUdp: 2 2 4\n");
  check({.socket_drops = true});
  EXPECT_THAT(details(), ElementsAre("socket_buffer", "udp_memory"));
}

TEST_F(Kernel, TheReversePathFilterMustBeOnAndKeepDroppingWhilePeersAreUnheard) {
  int count = 0;
  const auto drop_and_check = [&](bool unheard) {
    for (int i = 0; i < 12; ++i) {
      count_filtered(++count);
      check({.unheard = unheard});
    }
  };
  drop_and_check(true);
  write("proc/sys/net/ipv4/conf/all/rp_filter", "2\n");
  drop_and_check(false);
  for (int i = 0; i < 8; ++i) check({});
  count_filtered(++count);
  for (int i = 0; i < 3; ++i) check({.unheard = true});
  EXPECT_THAT(log, IsEmpty());
  drop_and_check(true);
  EXPECT_THAT(log, ElementsAre(HasSubstr("rp_filter is 2 on eth0")));
}

TEST(Lag, AnHourOfSamplesAtTwoRatesStaysAccurate) {
  const Instant born = Instant{} + 1h;
  LagHistory history{0, born};
  LagHistory::Progress progress;
  for (int tick = 1; tick <= 14'400; ++tick) {
    progress.messages += tick <= 14'000 ? 10 : 1;
    progress.published = progress.sent = 100 * progress.messages;
    history.add(progress, born + tick * 250ms);
  }
  const Position head = progress.published;
  EXPECT_EQ(history.messages_in({head - 4000, head}), 40U);
  EXPECT_NEAR(seconds(born + 1h - history.published_at(head - 4000)), 9.75, 0.01);
  EXPECT_NEAR(seconds(history.sent_at(4'000'000) - born), 1000, 0.3);
  EXPECT_EQ(history.published_at(head), kEndOfTime);
}

TEST(Probes, AnyPrefixOfOneIsSafeAndOnlyTheWholeIsOne) {
  const std::string bytes =
      encode({.kind = Probe::kAnswer, .addressee = UINT64_MAX, .tests = 5, .held = 3ms, .wall_time = 500'000h});
  const Bytes whole = std::as_bytes(std::span{bytes});
  for (size_t size = 0; size < whole.size(); ++size) EXPECT_FALSE(decode_path_part(whole.first(size)).probe);
  const Probe probe = decode_path_part(whole).probe.value();
  EXPECT_EQ(std::tuple(probe.kind, probe.addressee, probe.tests, probe.held, probe.wall_time),
            std::tuple(Probe::kAnswer, UINT64_MAX, 5U, Duration{3ms}, Duration{500'000h}));
}

}  // namespace
}  // namespace fanfare::diagnosis
