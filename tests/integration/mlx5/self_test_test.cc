// What `mlx5_direct` does about an adapter that does not behave as expected.
#include "transport/verbs/self_test.h"
#include "tests/integration/mlx5/bare_pair.h"
#include "tests/integration/mlx5/stand_in_fabric.h"

namespace fanfare::test {
namespace {

class DirectOpening : public StandInTestbed {
 protected:
  std::string error_from_opening() {
    try {
      open(0);
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  }
};

INSTANTIATE_TEST_SUITE_P(Mlx5, DirectOpening, testing::Values(Path::kDirect), path_name);

TEST_P(DirectOpening, TestsTheAdapterOnceAndOnlyIfAskedTo) {
  adopt(1, open_verbs_transport({}, adapter(1).rail()));
  EXPECT_EQ(adapter(1).counts().sends, 0U);

  Station& station = open(0);
  const uint64_t sends = adapter(0).counts().sends;
  EXPECT_GT(sends, 512U);
  adapter(0).break_queue_pairs();
  await("the up event", [&] { return station.count(LinkEvent::Kind::kUp) == 1; });
  EXPECT_EQ(adapter(0).counts().sends, sends);
}

TEST_P(DirectOpening, PassesOnInfiniBand) {
  const stand_in::Adapter card = cards().add_adapter({.infiniband = true});
  verbs::Port port = open_port_of(card);
  verbs::SelfTest{}.require_pass(port, {}, card.rail());
  EXPECT_GT(card.counts().sends, 512U);
}

TEST_P(DirectOpening, RefusesAnAdapterThatRejectsADirectSend) {
  adapter(0).fail_next_send();
  EXPECT_TRUE(says(error_from_opening(), {"mlx5_0/1 failed the self-test", "a send failed with syndrome 0x",
                                          "Plain verbs passed", "remove the key"}));
}

TEST_P(DirectOpening, RefusesAnAdapterThatReturnsOtherBytes) {
  adapter(0).damage_arrivals(true);
  EXPECT_TRUE(says(error_from_opening(), {"did not come back intact", "So did plain verbs"}));
}

TEST_P(DirectOpening, KeepsARailDownWhoseAdapterFailsOnceItsPortIsUp) {
  adapter(0).set_link(false);
  Station& station = open(0);
  adapter(0).fail_next_send();
  adapter(0).set_link(true);
  Instant now = Clock::now();
  for (int attempt = 0; attempt < 3; ++attempt) station->maintain(now += std::chrono::seconds{1}, station.events);
  EXPECT_TRUE(station.was_told("failed the self-test"));
  EXPECT_EQ(station.count(LinkEvent::Kind::kUp), 0U);
  EXPECT_EQ(adapter(0).counts().queue_pairs_made, 2U) << "one test of each path";
}

TEST_P(DirectOpening, RefusesQueuesWithSignatures) {
  ::setenv("MLX5_QP_SIGNATURE", "1", 1);
  const std::string error = error_from_opening();
  ::unsetenv("MLX5_QP_SIGNATURE");
  EXPECT_TRUE(says(error, {"Unset MLX5_QP_SIGNATURE"}));
}

}  // namespace
}  // namespace fanfare::test
