#include <filesystem>

#include "tests/integration/transport/contract.h"

namespace fanfare::test {
namespace {

using enum Membership;
using enum LinkEvent::Kind;

size_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, std::filesystem::directory_iterator{});
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(HealingContract);

TEST_P(HealingContract, CarriesTrafficAgainAfterEachOfTwentyFlaps) {
  Station& victim = open(0);
  Station& peer = open(1);
  join(victim, 1, kSend);
  join(victim, 2, kReceive);
  join(peer, 1, kReceive);
  join(peer, 2, kSend);

  size_t descriptors = 0;
  for (size_t flap = 1; flap <= 20; ++flap) {
    fabric().set_link(0, false);
    await("the down event", [&] { return victim.count(kDown) == flap; });
    EXPECT_FALSE(victim->can_send(1));
    const uint64_t drops = victim->counters().send_drops;
    send(victim, 1, "into the void");
    EXPECT_EQ(victim->counters().send_drops, drops + 1);

    fabric().set_link(0, true);
    await("the up event", [&] { return victim.count(kUp) == flap; });
    connect(peer, victim, connect(victim, peer, 1));
    connect(victim, peer, connect(peer, victim, 2));
    if (flap == 1) descriptors = open_descriptors();
  }
  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_EQ(victim.count(kDown), 20U);
  EXPECT_EQ(peer.count(kDown), 0U);
}

TEST_P(HealingContract, OpensOnAPortThatIsDownAndJoinsWhenItComesUp) {
  fabric().set_link(0, false);
  Station& late = open(0);
  maintain(late);
  EXPECT_EQ(late.count(kDown), 1U);
  late->set_membership(group(1), kReceive);
  EXPECT_FALSE(late->can_send(1));

  Station& peer = open(1);
  join(peer, 1, kSend);
  fabric().set_link(0, true);
  await("the up event", [&] { return late.count(kUp) == 1 && late->joined(group(1)); });
  connect(late, peer, connect(peer, late, 1));
}

TEST_P(HealingContract, RejoinsEveryGroupWhenThePortIsRemovedAndAddedAgain) {
  Station& victim = open(0);
  Station& peer = open(1);
  constexpr uint32_t kGroups = 25;
  for (uint32_t index = 1; index <= kGroups; ++index) {
    join(victim, index, kReceive);
    join(peer, index, kSend);
  }
  join(victim, 0, kSend);
  join(peer, 0, kReceive);
  connect(victim, peer, 0);
  const std::string name = victim->name();
  const std::array descriptors{victim->receive_descriptor(), victim->control_descriptor()};

  size_t open_after_first_round = 0;
  for (size_t round = 1; round <= 3; ++round) {
    fabric().set_present(0, false);
    await("the down event", [&] { return victim.count(kDown) == round; });
    EXPECT_FALSE(victim->can_send(0));
    send(victim, 0, "into the void");

    fabric().set_present(0, true);
    await("the up event", [&] { return victim.count(kUp) == round; });
    connect(peer, victim, connect(victim, peer, 0));
    for (uint32_t index = 1; index <= kGroups; ++index) connect(peer, victim, index);
    connect(victim, peer, victim.last_sender);
    if (round == 1) open_after_first_round = open_descriptors();
  }
  EXPECT_EQ(open_descriptors(), open_after_first_round);
  EXPECT_GE(victim->counters().rebuilds, 3U);
  EXPECT_EQ(victim->name(), name);
  EXPECT_EQ(descriptors, (std::array{victim->receive_descriptor(), victim->control_descriptor()}));
}

}  // namespace
}  // namespace fanfare::test
