#include <fstream>
#include <future>

#include "config/effective.h"
#include "middleware/topic/topic_map.h"
#include "tests/integration/verbs/double_testbed.h"
#include "tools/doctor/arp_check.h"
#include "tools/doctor/commands.h"
#include "tools/doctor/host_checks.h"
#include "tools/doctor/peer_check.h"

namespace fanfare::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Doctor : public DoubleTestbed {
 protected:
  // Standard output, then the exit status.
  static std::string run(const std::string& yaml, std::vector<std::string> args = {"--timeout", "300ms"}) {
    const std::string path = testing::TempDir() + "/doctor.yaml";
    std::ofstream{path} << "shared_memory_directory: " << testing::TempDir() << '\n' << yaml;
    args.insert(args.end(), {"--config", path});
    testing::internal::CaptureStdout();
    const int status = cli::run_doctor(args);
    return testing::internal::GetCapturedStdout() + "status " + std::to_string(status);
  }

  // What the first of two doctors finds.
  static std::string run_pair(const std::vector<RailConfig>& first, const std::vector<RailConfig>& second) {
    const auto examine = [](const std::vector<RailConfig>& settings) {
      const Config config = with_private_locks();
      std::vector<doctor::RailUnderTest> rails;
      rails.reserve(settings.size());
      for (const RailConfig& rail : settings) {
        rails.push_back({open_verbs_transport(config, rail), effective_packet_size(rail), {}});
      }
      doctor::PeerCheck{config, rails}.run(1, 5s, [] { return false; });
      std::string text;
      for (size_t i = 0; i < rails.size(); ++i) {
        text += std::to_string(count(rails[i].findings, doctor::Verdict::kProblem)) + " wrong on rail " +
                std::to_string(i) + ": " + rails[i].findings.back().text + "\n";
      }
      return text;
    };
    auto other = std::async(std::launch::async, examine, second);
    return examine(first);
  }
};

TEST_F(Doctor, PassesAHealthyHostButNotWhenAPeerIsDemanded) {
  subnet().add_hca();
  const std::string yaml = "rails: [{transport: verbs, interface: fake0, receive_queue: 64}]";
  EXPECT_THAT(run(yaml), AllOf(HasSubstr("rail 0, verbs:hca0/1"), HasSubstr("it joins multicast groups"),
                               HasSubstr("0 problems, 0 warnings\nstatus 0")));
  EXPECT_THAT(run(yaml, {"--timeout", "100ms", "--peers", "1"}),
              AllOf(HasSubstr("heard 0 other doctors of 1"), HasSubstr("status 1")));
}

TEST_F(Doctor, GivesTheCureForEachRailsProblem) {
  subnet().add_hca().set_link(false);
  subnet().add_hca({.ipoib = false});
  subnet().add_hca({.umad_access = false});
  subnet().add_hca({.lockable_bytes = 4096});
  subnet().add_hca({.mtu = 512});
  subnet().add_hca({.max_groups = 100});
  EXPECT_THAT(
      run("rails:\n"
          "- {transport: verbs, join: direct, device: hca0}\n"
          "- {transport: verbs, interface: fake1}\n"
          "- {transport: verbs, join: direct, device: hca2}\n"
          "- {transport: verbs, interface: fake3}"),
      AllOf(HasSubstr("hca0/1 is down. Check its cable"), HasSubstr("modprobe ib_ipoib"),
            HasSubstr("/dev/infiniband/umad"), HasSubstr("ulimit -l"), HasSubstr("4 problems"), HasSubstr("status 1")));
  EXPECT_THAT(run("rails:\n"
                  "- {transport: verbs, interface: fake4}\n"
                  "- {transport: verbs, interface: fake5, cpu: 1000}\n"
                  "- {transport: verbs, join: direct, device: hca1, pkey: 0x8009}"),
              AllOf(HasSubstr("Lower `packet_size`"), HasSubstr("can attach to 100 groups"),
                    HasSubstr("`cpu` is 1000, which this host does not have"), HasSubstr("P_Key 0x8009")));
}

TEST_F(Doctor, WarnsOfACpuOnTheWrongNumaNode) {
  const std::filesystem::path sysfs = testing::TempDir() + "/sysfs";
  std::filesystem::create_directories(sysfs / "devices/system/cpu/cpu2/node0");
  std::filesystem::create_directories(sysfs / "devices/system/node/node1");
  std::ofstream{sysfs / "devices/system/node/node1/cpulist"} << "16-31\n";
  doctor::Findings findings;
  for (const int device_node : {-1, 0, 1}) doctor::check_cpu(2, device_node, sysfs, findings);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_THAT(findings[0].text, AllOf(HasSubstr("NUMA node 1"), HasSubstr("one of 16-31")));
}

TEST_F(Doctor, WarnsOfALimitedMemberAndOfAGroupSlowerThanItsPort) {
  subnet().add_hca({.pkeys = {0x7fff}});
  subnet().create_group(infiniband_mgid(TopicMap{Config{}}.directory_group()),
                        {.service_level = fake::Fabric::kBroadcastServiceLevel, .rate = IBV_RATE_10_GBPS});
  EXPECT_THAT(run("rails: [{transport: verbs, interface: fake0}]"),
              AllOf(HasSubstr("warning  hca0/1 is a limited member"), HasSubstr("runs at 10 Gb/s, and hca0/1 at 100"),
                    HasSubstr("0 problems, 2 warnings\nstatus 0")));
}

TEST_F(Doctor, AdvisesThePacketSizeThatFillsThePortAndOnRoceATrafficClass) {
  subnet().add_hca();
  subnet().add_hca({.link = fake::Link::kRoce, .network = 1, .mtu = 2048});
  const auto advice = [](const std::string& rail) {
    return run("rails: [{transport: verbs, " + rail + "}]", {"--timeout", "1ms"});
  };
  EXPECT_THAT(advice("interface: fake0"), AllOf(HasSubstr("`packet_size: 4096` would"), Not(HasSubstr("lossy"))));
  EXPECT_THAT(advice("interface: fake1"), AllOf(HasSubstr("`packet_size: 2048` would"), HasSubstr("lossy queue")));
  EXPECT_THAT(advice("interface: fake1, packet_size: 2048, traffic_class: 104"),
              AllOf(HasSubstr("fits packets of 2048"), Not(HasSubstr("would fill")), Not(HasSubstr("lossy"))));
}

TEST_F(Doctor, WarnsOfAnotherPortThatAnswersArpForTheRail) {
  for (const int network : {0, 0, 1}) subnet().add_hca({.link = fake::Link::kRoce, .network = network});
  const std::filesystem::path procfs = testing::TempDir() + "/procfs";
  const auto warnings_with = [&](const std::string& setting, int value) {
    std::filesystem::remove_all(procfs);
    const std::filesystem::path file = procfs / "sys/net/ipv4/conf" / setting;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream{file} << value << '\n';
    doctor::Findings findings;
    doctor::check_arp(net::require_interface({.interface = "fake0"}), procfs, findings);
    return std::count_if(findings.begin(), findings.end(),
                         [](const auto& one) { return one.text.starts_with("fake"); });
  };
  EXPECT_EQ(warnings_with("all/arp_ignore", 0), 1);
  EXPECT_EQ(warnings_with("all/arp_ignore", 1), 0);
  EXPECT_EQ(warnings_with("all/arp_ignore", 3), 1);
  EXPECT_EQ(warnings_with("fake0/arp_ignore", 1), 1) << "it is the other port that answers";
  EXPECT_EQ(warnings_with("fake1/arp_ignore", 2), 0);
  EXPECT_EQ(warnings_with("fake1/arp_filter", 1), 0);

  doctor::Findings on_this_host;
  doctor::check_arp(net::require_interface({.interface = "fake0"}), "/proc", on_this_host);
  const std::string report = run("rails: [{transport: verbs, device: hca0}]", {"--timeout", "1ms"});
  for (const doctor::Finding& finding : on_this_host) EXPECT_THAT(report, HasSubstr(finding.text));
}

// rdma_cm does not report a group's MTU, so only traffic can show this.
TEST_F(Doctor, TellsAHealthyRailFromADeadOneAndOneWhoseGroupMtuIsTooSmall) {
  std::array<std::vector<RailConfig>, 2> hosts;
  for (std::vector<RailConfig>& rails : hosts) {
    for (const int network : {1, 2, 3}) {
      const fake::Hca hca = subnet().add_hca({.network = network});
      hca.drop_everything(network == 2);
      rails.push_back(hca.rail());
    }
  }
  // The group takes the MTU of its first member's port.
  const Config config;
  std::vector<doctor::RailUnderTest> first_member(1);
  RailConfig small = subnet().add_hca({.network = 3, .mtu = 512}).rail();
  small.packet_size = 512;
  first_member[0] = {open_verbs_transport(config, small), 512, {}};
  doctor::PeerCheck{config, first_member}.run(1, 0s, [] { return false; });

  const std::string report = run_pair(hosts[0], hosts[1]);
  EXPECT_THAT(report, testing::ContainsRegex("0 wrong on rail 0: [^\n]*multicast out and unicast back"));
  EXPECT_THAT(report, testing::ContainsRegex("1 wrong on rail 1: [^\n]*not on this one"));
  EXPECT_THAT(report, testing::ContainsRegex("1 wrong on rail 2: [^\n]*small packets but not those of 1024"));
}

TEST_F(Doctor, DevicesShowsEachAddressWithItsOwnInterface) {
  subnet().add_hca({.link = fake::Link::kRoce, .own_address = false, .vlans = {5, 7}});
  testing::internal::CaptureStdout();
  EXPECT_EQ(cli::run_devices({}), 0);
  EXPECT_THAT(testing::internal::GetCapturedStdout(), HasSubstr("  interface     fake0.5\n"
                                                                "  addresses     10.1.5.1\n"
                                                                "                10.1.7.1 on fake0.7\n"));
}

TEST_F(Doctor, DevicesShowsEachPortAndMarksOneWithoutMulticast) {
  subnet().add_hca();
  subnet().add_hca({.link = fake::Link::kIwarp});
  testing::internal::CaptureStdout();
  EXPECT_EQ(cli::run_devices({}), 0);
  EXPECT_THAT(testing::internal::GetCapturedStdout(), AllOf(testing::StartsWith("hca0 port 1: active\n"
                                                                                "  link layer    InfiniBand\n"
                                                                                "  rate          100 Gb/s\n"
                                                                                "  MTU           4096\n"
                                                                                "  UD multicast  8192 groups\n"
                                                                                "  NUMA node     unknown\n"
                                                                                "  interface     fake0\n"
                                                                                "  addresses     10.1.0.1\n"
                                                                                "  GIDs          [0] fe80::"),
                                                            HasSubstr("UD multicast  none")));
}

}  // namespace
}  // namespace fanfare::test
