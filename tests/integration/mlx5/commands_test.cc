// What `fanfare doctor` and `fanfare bench` say of `mlx5_direct`.
#include <fstream>
#include <future>

#include "tests/integration/mlx5/stand_in_fabric.h"
#include "tools/bench/bench.h"
#include "tools/doctor/commands.h"

namespace fanfare::test {
namespace {

class Commands : public testing::Test {
 protected:
  using Arguments = std::vector<std::string>;

  Arguments on_host(int host, Arguments arguments, const std::string& more_keys = "") const {
    const std::string device = hosts.adapter(host).device();
    const std::string path = testing::TempDir() + "/" + device + ".yaml";
    std::ofstream{path} << "shared_memory: false\nrails: [{transport: verbs, join: direct, device: " << device
                        << more_keys << "}]";
    arguments.insert(arguments.end(), {"--config", path});
    return arguments;
  }

  std::string doctor(const std::string& more_keys = "") const {
    testing::internal::CaptureStdout();
    const int status = cli::run_doctor(on_host(0, {"--timeout", "100ms"}, more_keys));
    return testing::internal::GetCapturedStdout() + "status " + std::to_string(status);
  }

  // Standard error, then standard output.
  std::string bench(Arguments arguments) const {
    arguments.insert(arguments.end(), {"--only", "round-trip", "--duration", "50ms", "--yield", "--no-floor"});
    const Arguments measuring = on_host(0, arguments);
    arguments.emplace_back("--serve");
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    auto server = std::async(std::launch::async, cli::run_bench, on_host(1, arguments));
    const std::array statuses{cli::run_bench(measuring), server.get()};
    const std::string said = testing::internal::GetCapturedStderr();
    const std::string printed = testing::internal::GetCapturedStdout();
    EXPECT_EQ(statuses, (std::array{0, 0}));
    return said + printed;
  }

  static constexpr const char* kGain =
      "passes its self-test.* in [1-9][0-9]* ns against [1-9][0-9]*, .* in [1-9][0-9]* ns against [1-9]";

  StandInFabric hosts{Path::kPlain};
};

TEST_F(Commands, DoctorShowsTheGainAndHowToHaveIt) {
  const std::string report = doctor();
  EXPECT_THAT(report, testing::ContainsRegex(kGain));
  EXPECT_TRUE(says(report, {"set `mlx5_direct: true`", "status 0"}));
  EXPECT_THAT(doctor(", mlx5_direct: true"),
              testing::AllOf(testing::ContainsRegex(kGain), testing::Not(testing::HasSubstr("To use it"))));
}

TEST_F(Commands, DoctorFailsOverTheSelfTestOnlyIfTheRailNeedsIt) {
  hosts.adapter(0).fail_next_send();
  EXPECT_TRUE(says(doctor(), {"warning  the trial of `mlx5_direct` stopped", "failed the self-test", "status 0"}));
  hosts.adapter(0).fail_next_send();
  EXPECT_TRUE(says(doctor(", mlx5_direct: true"), {"PROBLEM  mlx5_0/1 failed the self-test", "status 1"}));
}

TEST_F(Commands, APortThatDoesNotOpenIsNotTried) {
  RailConfig rail = hosts.adapter(0).rail();
  rail.port = 2;
  EXPECT_FALSE(try_direct_queues({}, rail).has_value());
  hosts.adapter(0).set_link(false);
  EXPECT_FALSE(try_direct_queues({}, hosts.adapter(0).rail()).has_value());
}

TEST_F(Commands, BenchShowsTheGainWithinTheHost) {
  const std::string report = bench({});
  EXPECT_THAT(report, testing::ContainsRegex(kGain));
  EXPECT_TRUE(says(report, {"--mlx5-direct", "fanfare on verbs"}));
}

TEST_F(Commands, BenchComparesBothPathsBetweenTheHosts) {
  EXPECT_TRUE(says(bench({"--mlx5-direct"}), {"fanfare on verbs", "fanfare on mlx5_direct"}));
  EXPECT_EQ(hosts.adapter(1).counts().queue_pairs_made, 3U) << "one for each round, and the self-test's";
}

TEST_F(Commands, BenchRefusesToCompareThemOnAnotherTransport) {
  EXPECT_THAT([] { cli::run_bench({"--mlx5-direct"}); },
              testing::ThrowsMessage<ConfigError>(testing::HasSubstr("needs a first rail with transport: verbs")));
}

}  // namespace
}  // namespace fanfare::test
