#include <fstream>
#include <future>

#include "config/effective.h"
#include "tests/integration/verbs/double_testbed.h"
#include "tools/doctor/commands.h"
#include "tools/doctor/host_checks.h"
#include "tools/doctor/peer_check.h"

namespace fanfare::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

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
