// What differs between sites: VLANs, partitions, groups made beforehand, and a subnet manager that is strict or busy.
#include <fanfare/devices.h>

#include <set>

#include "tests/integration/verbs/double_testbed.h"

namespace fanfare::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using enum JoinMethod;
using enum LinkEvent::Kind;
using enum Membership;

class Site : public DoubleTestbed, public testing::WithParamInterface<JoinMethod> {
 protected:
  fake::Hca add_roce(fake::HcaOptions options) {
    options.link = fake::Link::kRoce;
    return subnet().add_hca(options);
  }

  static RailConfig by_device(const fake::Hca& hca) {
    RailConfig rail = hca.rail(kDirect);
    rail.join = GetParam();
    return rail;
  }

  Station& member(const RailConfig& rail) {
    Station& station = open(rail);
    join(station, 1, kReceive);
    return station;
  }

  // The GID indices that its multicast and its unicast leave by.
  std::pair<int, int> sources_of(Station& station, const fake::Hca& hca, Station& peer) {
    connect(station, peer, 1);
    const int multicast = hca.counts().last_sent_to.grh.sgid_index;
    connect(station, peer, connect(peer, station, 1));
    return {multicast, hca.counts().last_sent_to.grh.sgid_index};
  }
};

INSTANTIATE_TEST_SUITE_P(Joins, Site, testing::Values(kRdmaCm, kDirect),
                         [](const auto& join) { return join.param == kDirect ? "Direct" : "RdmaCm"; });

TEST_P(Site, ARailThatNamesOnlyItsDeviceFindsTheVlanThatHasTheAddress) {
  const fake::Hca hca = add_roce({.own_address = false, .vlans = {5}});
  EXPECT_EQ(devices().at(0).interface, "fake0.5");
  EXPECT_EQ(devices().at(0).addresses, std::vector<std::string>{"10.1.5.1"});
  Station& station = member(by_device(hca));
  EXPECT_EQ(sources_of(station, hca, member(add_roce({.own_address = false, .vlans = {5}}).rail(kDirect))),
            std::pair(3, 3));
  EXPECT_TRUE(station.events.empty());
}

TEST_P(Site, ALinkLocalAddressCountsOnlyIfThereIsNoOther) {
  const fake::Hca hca = add_roce({.link_local_address = true, .own_address = false, .vlans = {5}});
  EXPECT_EQ(devices().at(0).interface, "fake0.5");
  EXPECT_EQ(devices().at(0).addresses, (std::vector<std::string>{"10.1.5.1", "169.254.0.1"}));
  const fake::Hca alone = add_roce({.link_local_address = true, .own_address = false});
  Station& station = member(by_device(hca));
  Station& peer = member(by_device(alone));
  EXPECT_EQ(sources_of(station, hca, peer), std::pair(5, 5));
  EXPECT_EQ(sources_of(peer, alone, station), std::pair(3, 3));
}

TEST_P(Site, AContainersAddressOnThePortIsNeitherTakenNorMistakenForAnotherInterface) {
  const fake::Hca hca = add_roce({.foreign_address = true});
  add_roce({}).set_link(false);
  EXPECT_EQ(devices().at(0).addresses, std::vector<std::string>{"10.1.0.1"});
  Station& station = member(by_device(hca));
  EXPECT_EQ(sources_of(station, hca, member(add_roce({}).rail())), std::pair(5, 5));
  EXPECT_TRUE(station.events.empty());
}

TEST_P(Site, SeveralVlansAreListedAndTheRailMustNameOne) {
  const fake::Hca hca = add_roce({.own_address = false, .vlans = {5, 7}});
  RailConfig rail = by_device(hca);
  EXPECT_EQ(error_from(rail),
            "hca0/1 is on several networks. Set the rail's `interface` or `subnet` to one of: fake0.5 (10.1.5.1), "
            "fake0.7 (10.1.7.1)");

  Station& peer = member(add_roce({.own_address = false, .vlans = {7}}).rail(kDirect));
  rail.subnet = "10.1.7.1/32";
  EXPECT_EQ(sources_of(member(rail), hca, peer), std::pair(5, 5));
  rail.subnet = "";
  rail.interface = "fake0.7";
  EXPECT_EQ(sources_of(member(rail), hca, peer), std::pair(5, 5));
}

TEST_P(Site, TheUntaggedNetworkBesideAVlanIsNeverTakenSilently) {
  const RailConfig rail = by_device(add_roce({.vlans = {5}}));
  const auto lists_both = HasSubstr("to one of: fake0 (10.1.0.1), fake0.5 (10.1.5.1)");
  if (GetParam() == kDirect) {
    EXPECT_THAT(error_from(rail), lists_both);
  } else {
    EXPECT_THAT(await_event(member(rail), kWarning), AllOf(HasSubstr("takes that of fake0. "), lists_both));
  }
}

TEST_P(Site, ARailKeepsItsNetworkWhenItRecoversAfterAVlanWasAdded) {
  const fake::Hca hca = add_roce({});
  Station& station = member(by_device(hca));
  Station& peer = member(add_roce({}).rail(kDirect));
  hca.add_vlan(5);
  hca.break_queue_pairs();
  await_event(station, kUp);
  expect_traffic(station, peer);
  EXPECT_EQ(station.count(kWarning), 0U);
}

TEST_P(Site, AGidIndexOfAnotherVlanIsPointedOut) {
  RailConfig rail = by_device(add_roce({.vlans = {5}}));
  rail.interface = "fake0";
  rail.gid_index = 3;
  EXPECT_EQ(member(rail).count(kWarning), 0U);
  rail.gid_index = 5;
  EXPECT_THAT(await_event(member(rail), kWarning), HasSubstr("a GID of fake0.5, but the rail's address is on fake0."));
}

TEST_P(Site, ALimitedMemberIsWarnedOnceAndStillMeetsAFullOne) {
  Station& limited = member(subnet().add_hca({.pkeys = {0x7fff}}).rail(GetParam()));
  Station& also_limited = member(subnet().add_hca({.pkeys = {0x7fff}}).rail(GetParam()));
  Station& full = member(subnet().add_hca().rail(GetParam()));
  expect_traffic(limited, full);
  send(limited, 1, "only for the full member");
  await_datagram(full, "only for the full member");
  send(full, 1, "end");
  await_datagram(also_limited, "end");
  EXPECT_EQ(also_limited.received, std::vector<std::string>{"end"});

  EXPECT_THAT(await_event(limited, kWarning), HasSubstr("hca0/1 is a limited member of the partition 0x7fff"));
  EXPECT_EQ(limited.events.size(), 1U);
  EXPECT_TRUE(full.events.empty());
}

TEST_P(Site, GroupsSlowerThanThePortAreReportedOnceForEachRate) {
  const std::array rates{IBV_RATE_100_GBPS, IBV_RATE_10_GBPS, IBV_RATE_10_GBPS, IBV_RATE_56_GBPS};
  Station& station = open(subnet().add_hca().rail(GetParam()));
  for (uint32_t index = 0; index < rates.size(); ++index) {
    subnet().create_group(infiniband_mgid(group(index)), {.service_level = fake::Fabric::kBroadcastServiceLevel,
                                                          .rate = static_cast<uint8_t>(rates[index])});
    join(station, index, kSend);
  }
  ASSERT_EQ(station.events.size(), 2U);
  EXPECT_EQ(station.count(kWarning), 2U);
  EXPECT_THAT(station.events[0].text,
              AllOf(HasSubstr("7e57:0:1 runs at 10 Gb/s, and hca0/1 at 100."), HasSubstr("`rate=16`")));
  EXPECT_THAT(station.events[1].text, HasSubstr("7e57:0:3 runs at 56 Gb/s"));
}

TEST_P(Site, ARefusalNamesTheManagersLimitOnAPortsGroups) {
  subnet().set_groups_per_port(128);
  Station& station = open(subnet().add_hca().rail(GetParam()));
  for (uint32_t index = 0; index <= 128; ++index) station->set_membership(group(index), kReceive);
  EXPECT_THAT(await_event(station, kJoinFailed), AllOf(HasSubstr(":0:80: "), HasSubstr("`sa_etm_max_num_mcgs`")));
  EXPECT_TRUE(station->joined(group(127)));
}

TEST_P(Site, ADriverWithoutMulticastIsNotMistakenForIwarpOrAFullTable) {
  const auto blames_the_driver = AllOf(HasSubstr("the driver of hca"), HasSubstr("bnxt_re, efa"),
                                       HasSubstr("`transport: udp`"), testing::Not(HasSubstr("iWARP")));
  EXPECT_THAT(error_from(add_roce({.max_groups = 0}).rail(GetParam())), blames_the_driver);
  Station& station = open(add_roce({.attaches = false}).rail(GetParam()));
  station->set_membership(group(1), kReceive);
  EXPECT_THAT(await_event(station, kJoinFailed), blames_the_driver);
  EXPECT_THAT(error_from(subnet().add_hca({.link = fake::Link::kIwarp}).rail(GetParam())),
              HasSubstr("it runs iWARP. Switch it to RoCE"));
}

// These give `maintain` its time, so no answer and no deadline depends on the machine.
using BusyManager = DoubleTestbed;

TEST_F(BusyManager, IsAskedForSixteenGroupsAtATimeAndTheNodeSleepsMeanwhile) {
  Station& station = open(subnet().add_hca().rail());
  subnet().set_silent(true);
  for (uint32_t index = 0; index <= 256; ++index) station->set_membership(group(index), kReceive);
  Instant now = Clock::now();
  for (int pass = 0; pass < 3; ++pass) {
    now += 1s;
    EXPECT_GT(station->maintain(now, station.events), now);
    EXPECT_EQ(subnet().counts().join_requests, 16U);
  }

  subnet().set_silent(false);
  for (const Instant end = now + 10s; now < end;) now = std::max(now, station->maintain(now, station.events));
  for (uint32_t index = 0; index <= 256; ++index) EXPECT_TRUE(station->joined(group(index))) << index;
  EXPECT_EQ(subnet().counts().join_requests, 257U + 16U);
}

TEST_F(BusyManager, ThatHasRestartedLeavesTheGroupsThatAwaitTheirTurnInUse) {
  const fake::Hca hca = subnet().add_hca();
  Station& station = open(hca.rail());
  for (uint32_t index = 0; index < 40; ++index) join(station, index, kReceive);
  subnet().set_silent(true);
  subnet().restart_manager(fake::Fabric::Restart::kWithReregister);
  for (int pass = 0; pass < 3; ++pass) station->maintain(Clock::now(), station.events);
  ASSERT_TRUE(station.was_told("joins again"));
  EXPECT_EQ(hca.counts().attached_groups, 40U);
  for (uint32_t index = 0; index < 40; ++index) EXPECT_TRUE(station->can_send(index)) << index;
}

TEST_F(BusyManager, GivesEveryGroupItsTurnBeforeAnyHasASecond) {
  Station& station = open(subnet().add_hca().rail());
  subnet().set_silent(true);
  for (uint32_t index = 0; index < 48; ++index) station->set_membership(group(index), kReceive);
  Instant now = Clock::now();
  while (subnet().counts().join_requests < 32) station->maintain(now += 100ms, station.events);
  subnet().set_silent(false);
  while (subnet().counts().join_requests < 48) station->maintain(now += 100ms, station.events);
  for (uint32_t index = 0; index < 48; ++index) EXPECT_EQ(station->joined(group(index)), index >= 32) << index;
}

TEST_F(BusyManager, IsNotAskedAgainByEveryHostAtOnce) {
  subnet().set_silent(true);
  std::set<Duration> delays;
  for (int host = 0; host < 8; ++host) {
    Station& station = open(subnet().add_hca().rail());
    station->set_membership(group(1), kReceive);
    const uint64_t requests = subnet().counts().join_requests;
    const Instant start = Clock::now();
    Instant now = start;
    for (Instant next = now; subnet().counts().join_requests < requests + 2;) {
      now = next;
      next = station->maintain(now, station.events);
    }
    EXPECT_GE(now - start, 4s + 1s);
    EXPECT_LE(now - start, 4s + 2s);
    delays.insert((now - start) / 10ms * 10ms);
  }
  EXPECT_GE(delays.size(), 6U);
}

}  // namespace
}  // namespace fanfare::test
