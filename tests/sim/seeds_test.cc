#include "tests/sim/fixture.h"
#include "tests/support/sim/seeded_run.h"

namespace fanfare::sim {
namespace {

TEST(Seeds, KeepThePromiseAndReachEveryRecoveryPath) {
  Totals totals;
  for (uint64_t seed = 1; seed <= (kFullScale ? 2000 : 100); ++seed) {
    ASSERT_EQ(run_seed(seed, totals).failure, "") << "replay it: bazel run //tests/sim:run_seeds " << seed;
  }
  if (!kFullScale) return;
  for (const std::string& path : unreached_paths(totals)) ADD_FAILURE() << "no seed reached " << path;
}

TEST(Seeds, ReplayExactly) {
  Totals totals;
  std::set<uint64_t> digests;
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    const uint64_t digest = run_seed(seed, totals).digest;
    EXPECT_EQ(run_seed(seed, totals).digest, digest) << seed;
    digests.insert(digest);
  }
  EXPECT_EQ(digests.size(), 10U);
}

}  // namespace
}  // namespace fanfare::sim
