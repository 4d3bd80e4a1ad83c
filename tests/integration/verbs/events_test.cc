// Each event that a port, a device or rdma_cm can raise, and each way in which a join can fail.
#include "tests/integration/verbs/double_testbed.h"

namespace fanfare::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using enum JoinMethod;
using enum LinkEvent::Kind;
using enum Membership;
using Restart = fake::Fabric::Restart;

// Two members of group 1 on InfiniBand, with each way of joining.
class InfiniBand : public DoubleTestbed, public testing::WithParamInterface<JoinMethod> {
 protected:
  void start(const fake::HcaOptions& options = {}) {
    hca.emplace(subnet().add_hca(options));
    station = &open(hca->rail(GetParam()));
    peer = &open(subnet().add_hca(options).rail(GetParam()));
    for (Station* member : {station, peer}) join(*member, 1, kReceive);
    expect_traffic(*station, *peer);
  }

  uint16_t mlid() { return subnet().group(infiniband_mgid(group(1))).value_or(fake::GroupRecord{}).mlid; }

  void expect_rejoin_after(Restart restart) {
    start();
    const uint16_t before = mlid();
    subnet().restart_manager(restart);
    await("both to join again", [&] { return mlid() != 0 && subnet().group(infiniband_mgid(group(1)))->members == 2; });
    EXPECT_NE(mlid(), before);
    expect_traffic(*station, *peer);
    EXPECT_EQ(hca->counts().attached_groups, 1U);
    EXPECT_EQ(station->count(kDown) + station->count(kJoinFailed) + (*station)->counters().rebuilds, 0U);
  }

  std::optional<fake::Hca> hca;
  Station* station = nullptr;
  Station* peer = nullptr;
};

INSTANTIATE_TEST_SUITE_P(Joins, InfiniBand, testing::Values(kRdmaCm, kDirect),
                         [](const auto& join) { return join.param == kDirect ? "Direct" : "RdmaCm"; });

TEST_P(InfiniBand, StopsSendingInTheFirstMaintainAfterAPortErrorAndRejoinsOnceActive) {
  start();
  hca->set_link(false);
  ASSERT_TRUE(readable((*station)->control_descriptor(), 0ms));
  maintain(*station);
  EXPECT_THAT(station->events.at(0).text, HasSubstr("hca0/1 is down"));
  EXPECT_FALSE((*station)->can_send(1));
  hca->set_link(true);
  await_event(*station, kUp);
  expect_traffic(*station, *peer);
}

TEST_P(InfiniBand, RejoinsAfterAFlapThatWasOverBeforeItLooked) {
  start();
  hca->set_link(false);
  hca->set_link(true);
  await_event(*station, kUp);
  expect_traffic(*station, *peer);
}

TEST_P(InfiniBand, RejoinsWithANewMlidWhenToldToReregister) { expect_rejoin_after(Restart::kWithReregister); }
TEST_P(InfiniBand, RejoinsWhenTheManagerChanges) { expect_rejoin_after(Restart::kWithSmChangeOnly); }
TEST_P(InfiniBand, NoticesANewManagerThatRaisedNoEvent) { expect_rejoin_after(Restart::kUnannounced); }

TEST_P(InfiniBand, IsKnownByItsNewLidAndForgetsItsRoutesAfterALidChange) {
  start();
  const PeerAddress before = connect(*station, *peer, 1);
  hca->change_lid();
  await_event(*station, kNote);
  EXPECT_NE(connect(*station, *peer, 1), before);
  expect_traffic(*station, *peer);
  EXPECT_EQ(hca->counts().unicast_handles_made, 2U);
}

TEST_P(InfiniBand, RebuildsItsQueuePairWhenItsPkeyMovesButNotForAnothersChange) {
  start();
  hca->set_pkeys({0xffff, 0x8001});
  expect_traffic(*station, *peer);
  EXPECT_EQ(hca->counts().queue_pairs_made, 1U);

  hca->set_pkeys({0x8001, 0xffff});
  await_event(*station, kUp);
  expect_traffic(*station, *peer);
  EXPECT_EQ(hca->counts().queue_pairs_made, 2U);
}

TEST_P(InfiniBand, StaysDownWhileItsPkeyIsGone) {
  start();
  hca->set_pkeys({0x8001});
  EXPECT_THAT(await_event(*station, kNote), HasSubstr("partition"));
  EXPECT_EQ(station->count(kUp), 0U);
  hca->set_pkeys({0x8001, 0xffff});
  await_event(*station, kUp);
  expect_traffic(*station, *peer);
}

TEST_P(InfiniBand, LetsGoOfALostDeviceWithoutWaitingForFlushes) {
  start();
  hca->stall_sends(true);
  send(*station, 1, "never completed");
  hca->set_present(false);
  maintain(*station);
  EXPECT_THAT(station->events.at(0).text, HasSubstr("removed"));
  EXPECT_EQ(hca->counts().address_handles, 0U);
  hca->stall_sends(false);
  hca->set_present(true);
  await_event(*station, kUp);
  expect_traffic(*station, *peer);
  EXPECT_FALSE(peer->has("never completed"));
}

TEST_P(InfiniBand, SendsAgainOnTheSameQueuePairAfterAFailedSend) {
  start();
  hca->fail_next_send();
  send(*station, 1, "doomed");
  EXPECT_THAT(await_event(*station, kNote), HasSubstr("a send failed"));
  expect_traffic(*station, *peer);
  EXPECT_EQ(hca->counts().queue_pairs_made, 1U);
}

TEST_P(InfiniBand, RebuildsAQueuePairThatEnteredTheErrorState) {
  start();
  hca->break_queue_pairs();
  EXPECT_TRUE((*station)->receive().empty());
  EXPECT_TRUE(readable((*station)->control_descriptor(), 0ms)) << "the flush tells the control side at once";
  await_event(*station, kUp);
  expect_traffic(*station, *peer);
  EXPECT_EQ((*station)->counters().rebuilds, 1U);
}

TEST_P(InfiniBand, GivesAJoinThatIsNeverAnsweredADeadlineAndAsksAgain) {
  start();
  subnet().set_silent(true);
  (*station)->set_membership(group(2), kReceive);
  Instant now = Clock::now();
  for (int second = 0; second < 10; ++second) (*station)->maintain(now += 1s, station->events);
  ASSERT_EQ(station->count(kJoinFailed), 1U);
  EXPECT_THAT(station->events.at(0).text, HasSubstr("subnet manager"));
  EXPECT_FALSE((*station)->joined(group(2)));
  EXPECT_TRUE((*station)->can_send(1));

  subnet().set_silent(false);
  for (int second = 0; second < 10; ++second) (*station)->maintain(now += 1s, station->events);
  EXPECT_TRUE((*station)->joined(group(2)));
}

TEST_P(InfiniBand, ReportsAFullMulticastTableOnceAndJoinsWhenThereIsRoom) {
  subnet().set_mlid_capacity(2);
  start();
  join(*peer, 2, kSend);
  for (const uint32_t index : {3, 4}) (*station)->set_membership(group(index), kReceive);
  const uint64_t requests = subnet().counts().join_requests;
  await("retries", [&] { return subnet().counts().join_requests >= requests + 8; });
  EXPECT_EQ(station->count(kJoinFailed), 1U);
  EXPECT_THAT(await_event(*station, kJoinFailed), HasSubstr("multicast table"));

  (*station)->set_membership(group(4), kNone);
  join(*peer, 2, kNone);
  await("the join", [&] { return (*station)->joined(group(3)); });
}

TEST_P(InfiniBand, ReportsTheDevicesGroupLimitWhichSendersDoNotUseUp) {
  start({.max_groups = 2});
  for (const uint32_t index : {2, 3, 4}) join(*station, index, kSend);
  join(*station, 2, kReceive);
  (*station)->set_membership(group(3), kReceive);
  EXPECT_THAT(await_event(*station, kJoinFailed), HasSubstr("hca0 takes 2 groups"));
  EXPECT_FALSE((*station)->joined(group(3)));
  join(*station, 2, kNone);
  await("the join", [&] { return (*station)->joined(group(3)); });
}

TEST_P(InfiniBand, KeepsToANonDefaultPartition) {
  const fake::HcaOptions options{.pkeys = {0x7fff, 0x8002, 0x8001}, .interface_pkey = 0x8001};
  std::vector<Station*> members;
  for (int host = 0; host < 2; ++host) {
    RailConfig rail = subnet().add_hca(options).rail(GetParam());
    if (GetParam() == kDirect) rail.pkey = 0x0001;  // The membership bit is the port's to say.
    members.push_back(&open(rail));
    join(*members.back(), 1, kReceive);
  }
  expect_traffic(*members[0], *members[1]);
  EXPECT_EQ(subnet().group(infiniband_mgid(group(1), 0x8001))->members, 2U);
  EXPECT_FALSE(subnet().group(infiniband_mgid(group(1))));
}

TEST_P(InfiniBand, APublisherIsAFullMemberThatNeverAttachesAndLeavesWhenClosed) {
  const fake::Hca port = subnet().add_hca();
  Station& publisher = open(port.rail(GetParam()));
  join(publisher, 1, kSend);
  EXPECT_EQ(subnet().group(infiniband_mgid(group(1)))->members, 1U);
  EXPECT_EQ(port.counts().attached_groups, 0U);
  close(publisher);
  EXPECT_FALSE(subnet().group(infiniband_mgid(group(1))));
}

using RdmaCm = DoubleTestbed;

TEST_F(RdmaCm, RejoinsQuietlyAfterAMulticastErrorOfAnyStatus) {
  const fake::Hca hca = subnet().add_hca();
  Station& station = open(hca.rail());
  Station& peer = open(subnet().add_hca().rail());
  for (Station* member : {&station, &peer}) join(*member, 1, kReceive);
  for (const int status : {-ENETRESET, 0, -ETIMEDOUT, -EAGAIN}) {
    const uint64_t requests = subnet().counts().join_requests;
    const size_t failures = station.count(kJoinFailed);
    hca.cancel_joins(status);
    expect_traffic(station, peer);
    EXPECT_EQ(subnet().counts().join_requests, requests + 1);
    EXPECT_EQ(station.count(kJoinFailed) - failures, status == -ENETRESET || status == 0 ? 0U : 1U);
  }
}

TEST_F(RdmaCm, AReceiverThatLeavesAndComesBackAtOnceIsJoinedOnlyWhenAttached) {
  const fake::Hca hca = subnet().add_hca({.link = fake::Link::kRoce});
  Station& station = open(hca.rail());
  join(station, 1, kReceive);
  station->set_membership(group(1), kSend);
  station->set_membership(group(1), kReceive);
  EXPECT_FALSE(station->joined(group(1)));
  await("the join", [&] { return station->joined(group(1)); });
  EXPECT_EQ(hca.counts().attached_groups, 1U);
}

TEST_F(RdmaCm, MakesANewIdAfterABondFailsOver) {
  const fake::Hca hca = subnet().add_hca({.link = fake::Link::kRoce});
  Station& station = open(hca.rail());
  Station& peer = open(subnet().add_hca({.link = fake::Link::kRoce}).rail());
  for (Station* member : {&station, &peer}) join(*member, 1, kReceive);
  hca.fail_over_bond();
  EXPECT_THAT(await_event(station, kDown), HasSubstr("moved"));
  expect_traffic(station, peer);
}

TEST_F(RdmaCm, FindsItsGidAgainWhenTheTableChanges) {
  const fake::Hca hca = subnet().add_hca({.link = fake::Link::kRoce});
  Station& station = open(hca.rail());
  Station& peer = open(subnet().add_hca({.link = fake::Link::kRoce}).rail(kDirect));
  for (Station* member : {&station, &peer}) join(*member, 1, kReceive);
  expect_traffic(station, peer);
  EXPECT_EQ(hca.counts().last_sent_to.grh.sgid_index, 3);
  hca.move_gids();
  await_event(station, kUp);
  expect_traffic(station, peer);
  EXPECT_EQ(hca.counts().last_sent_to.grh.sgid_index, 5);
}

TEST_F(RdmaCm, ARocePublisherSkipsIgmpUnlessTheKernelHasNoSendOnlyJoins) {
  for (const bool send_only : {true, false}) {
    const fake::Hca hca = subnet().add_hca({.link = fake::Link::kRoce, .send_only_joins = send_only});
    join(open(hca.rail()), 1, kSend);
    EXPECT_EQ(hca.counts().igmp_groups, send_only ? 0U : 1U);
    EXPECT_EQ(hca.counts().attached_groups, 0U);
  }
}

using Direct = DoubleTestbed;

TEST_F(Direct, MeetsRdmaCmInTheSameGroupAndTakesItsTermsAndPathsFromTheSubnet) {
  const fake::Hca hca = subnet().add_hca();
  Station& by_cm = open(subnet().add_hca().rail());
  Station& direct = open(hca.rail(kDirect));
  for (Station* member : {&by_cm, &direct}) join(*member, 1, kReceive);

  connect(direct, by_cm, 1);
  EXPECT_EQ(hca.counts().last_sent_to.sl, fake::Fabric::kBroadcastServiceLevel);
  EXPECT_EQ(hca.counts().last_sent_to.static_rate, IBV_RATE_100_GBPS);
  connect(direct, by_cm, connect(by_cm, direct, 1));
  EXPECT_EQ(hca.counts().last_sent_to.sl, fake::Fabric::kPathServiceLevel);
  EXPECT_EQ(hca.counts().last_sent_to.static_rate, IBV_RATE_20_GBPS);
  EXPECT_EQ(subnet().counts().path_requests, 1U);
}

TEST_F(Direct, CreatesAGroupThatASmallerPortCanJoinWithItsOwnKeyAndServiceLevel) {
  std::vector<Station*> members;
  for (const uint32_t mtu : {4096, 1024}) {
    RailConfig rail = subnet().add_hca({.mtu = mtu}).rail(kDirect);
    rail.service_level = 3;
    rail.traffic_class = 32;
    members.push_back(&open(rail, {.qkey = 0x5eed}));
    join(*members.back(), 1, kReceive);
  }
  expect_traffic(*members[0], *members[1]);
  const fake::GroupRecord made = *subnet().group(infiniband_mgid(group(1)));
  EXPECT_EQ(std::tuple(made.qkey, made.mtu, made.service_level, made.traffic_class), std::tuple(0x5eedU, 1024U, 3, 32));
}

TEST_F(Direct, SaysExactlyHowAGroupDiffers) {
  const RailConfig plain = subnet().add_hca({.mtu = 2048}).rail(kDirect);
  RailConfig with_level = plain;
  with_level.service_level = 1;
  const auto refusal = [&](const fake::GroupRecord& record, const RailConfig& rail, LinkEvent::Kind kind) {
    subnet().create_group(infiniband_mgid(group(1)), record);
    Station& station = open(rail);
    station->set_membership(group(1), kReceive);
    std::string text = await_event(station, kind);
    EXPECT_FALSE(station->can_send(1));
    close(station);
    return text;
  };
  EXPECT_THAT(refusal({.qkey = 0xb1b}, plain, kKeyMismatch), HasSubstr("Q_Key 0xb1b and this node 0x1234567"));
  EXPECT_THAT(refusal({.mtu = 512}, plain, kJoinFailed), HasSubstr("MTU is 512, below `packet_size`"));
  EXPECT_THAT(refusal({.mtu = 4096}, plain, kJoinFailed), HasSubstr("MTU is 4096, beyond this port's"));
  EXPECT_THAT(refusal({.service_level = 4}, with_level, kJoinFailed), HasSubstr("service level is 4"));
}

TEST_F(Direct, UsesAGroupWhoseMtuIsBelowThePortsButFitsAPacket) {
  subnet().create_group(infiniband_mgid(group(1)), {.mtu = 2048});
  Station& first = open(subnet().add_hca().rail(kDirect));
  Station& second = open(subnet().add_hca().rail(kDirect));
  for (Station* member : {&first, &second}) join(*member, 1, kReceive);
  send(first, 1, pattern(1024, 0));
  await_datagram(second, pattern(1024, 0));
}

TEST_F(Direct, OnlyTheLastMemberOnAPortLeavesTheGroup) {
  const RailConfig rail = subnet().add_hca().rail(kDirect);
  const std::array members{&open(rail), &open(rail), &open(rail)};
  for (Station* member : members) join(*member, 1, kReceive);
  join(*members[0], 1, kNone);
  maintain(*members[0]);
  close(*members[1]);
  EXPECT_TRUE(subnet().group(infiniband_mgid(group(1))));
  join(*members[2], 1, kNone);
  await("the group to go", [&] { return !subnet().group(infiniband_mgid(group(1))); });
}

}  // namespace
}  // namespace fanfare::test
