// Opening a rail: what it takes from the configuration, and what it says when it cannot.
#include <fanfare/devices.h>

#include <map>

#include "tests/integration/verbs/double_testbed.h"

namespace fanfare::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using enum JoinMethod;
using enum fake::Link;
using enum Membership;

using Opening = DoubleTestbed;

RailConfig edited(RailConfig rail, const std::function<void(RailConfig&)>& edit) {
  edit(rail);
  return rail;
}

TEST_F(Opening, NeverFallsBackWhenThereIsNoDevice) {
  EXPECT_THAT(error_from({.transport = TransportKind::kVerbs, .interface = "lo"}),
              AllOf(HasSubstr("no RDMA device"), HasSubstr("`transport: udp`")));
}

TEST_F(Opening, NamesTheCauseAndTheCureOfEachMistake) {
  const fake::Hca hca = subnet().add_hca({.mtu = 2048, .pkeys = {0xffff, 0x8001}});
  const auto error = [&](JoinMethod join, const std::function<void(RailConfig&)>& edit) {
    return error_from(edited(hca.rail(join), edit));
  };
  EXPECT_THAT(error(kRdmaCm, [](auto& rail) { rail.packet_size = 4096; }),
              HasSubstr("`packet_size` is 4096 but the MTU of hca0/1 is 2048. Lower"));
  EXPECT_THAT(error(kRdmaCm, [](auto& rail) { rail.interface = "lo"; }), HasSubstr("lo does not belong to an RDMA"));
  EXPECT_THAT(error(kRdmaCm, [](auto& rail) { rail.pkey = 0x8001; }), HasSubstr("IPoIB child interface"));
  EXPECT_THAT(error(kDirect, [](auto& rail) { rail.pkey = 0x8005; }), HasSubstr("partition with P_Key 0x8005"));
  EXPECT_THAT(error(kDirect, [](auto& rail) { rail.device = "hca9"; }), HasSubstr("no RDMA device hca9"));
  EXPECT_THAT(error(kDirect, [](auto& rail) { rail.port = 2; }), HasSubstr("hca0 has no port 2"));
  EXPECT_THAT(error(kDirect, [](auto& rail) { rail.gid_index = 7; }), HasSubstr("no GID at `gid_index` 7"));
}

TEST_F(Opening, NamesWhatTheHostLacks) {
  const auto error = [&](const fake::HcaOptions& options, JoinMethod join) {
    return error_from(subnet().add_hca(options).rail(join));
  };
  for (const size_t limit : {0, 64 << 10}) {
    EXPECT_THAT(error({.lockable_bytes = limit}, kRdmaCm),
                AllOf(HasSubstr("of locked memory"), HasSubstr("ulimit -l")));
  }
  EXPECT_THAT(error({.link = kIwarp}, kRdmaCm), HasSubstr("no UD multicast"));
  EXPECT_THAT(error({.umad_access = false}, kDirect), HasSubstr("/dev/infiniband/umad"));
  EXPECT_THAT(error({.ipoib = false}, kRdmaCm), AllOf(HasSubstr("IPoIB"), HasSubstr("`join: direct`")));
}

TEST_F(Opening, RefusesDirectQueuesOnAnotherAdapter) {
  const RailConfig rail = edited(subnet().add_hca().rail(), [](auto& asked) { asked.mlx5_direct = true; });
  EXPECT_THAT(error_from(rail), AllOf(HasSubstr("`mlx5_direct` needs"), HasSubstr("hca0 is not one. Remove the key")));
  EXPECT_FALSE(verbs::try_direct_queues({}, rail).has_value());
}

TEST_F(Opening, RefusesAHopLimitOfZero) {
  for (const fake::Link link : {kInfiniBand, kRoce}) {
    EXPECT_THAT(error_from(edited(subnet().add_hca({.link = link}).rail(), [](auto& rail) { rail.hop_limit = 0; })),
                HasSubstr("cannot keep packets on this host"));
  }
}

TEST_F(Opening, CanWaitForAnAbsentDeviceHoweverTheRailNamesIt) {
  const fake::Hca hca = subnet().add_hca();
  const RailConfig bare{.transport = TransportKind::kVerbs, .receive_queue = 64};
  const std::map<std::string, RailConfig> rails_by_name{
      {"verbs:fake0", edited(bare, [](auto& rail) { rail.interface = "fake0"; })},
      {"verbs:10.1.0.1/32", edited(bare, [](auto& rail) { rail.subnet = "10.1.0.1/32"; })},
      {"verbs:hca0/1", edited(bare, [](auto& rail) { rail.device = "hca0"; })},
      {"verbs:any", bare}};
  const auto wait_and_meet = [&](const std::string& name, const RailConfig& rail, const fake::Hca& other) {
    hca.set_present(false);
    EXPECT_THROW(open(rail), Absent) << name;
    Station& station = adopt(0, open_verbs_transport(with_private_locks(), rail, IfAbsent::kWait));
    EXPECT_EQ(station->name(), name);
    station->set_membership(group(1), kReceive);
    await_event(station, LinkEvent::Kind::kDown);
    hca.set_present(true);
    await_event(station, LinkEvent::Kind::kUp);
    other.set_present(true);
    Station& peer = open(other.rail(rail.join));
    join(peer, 1, kReceive);
    expect_traffic(station, peer);
    close(station);
    close(peer);
  };

  const fake::Hca other = subnet().add_hca();
  wait_and_meet("verbs:hca0/1", hca.rail(kDirect), other);
  for (const auto& [name, rail] : rails_by_name) {
    other.set_present(name != "verbs:any");  // A rail that names nothing would take that one.
    wait_and_meet(name, rail, other);
  }
}

TEST_F(Opening, ACustomQkeyNeedsDirectJoinsOnInfiniBandOnly) {
  EXPECT_THROW(open(subnet().add_hca().rail(), {.qkey = 7}), ConfigError);
  Station& first = open(subnet().add_hca({.link = kRoce}).rail(), {.qkey = 7});
  Station& second = open(subnet().add_hca({.link = kRoce}).rail(), {.qkey = 7});
  for (Station* member : {&first, &second}) join(*member, 1, kReceive);
  expect_traffic(first, second);
}

TEST_F(Opening, ReportsRisingQkeyViolations) {
  Station& stranger = open(subnet().add_hca({.link = kRoce}).rail(), {.qkey = 7});
  Station& station = open(subnet().add_hca({.link = kRoce}).rail());
  join(stranger, 1, kSend);
  join(station, 1, kReceive);
  for (int i = 0; i < 3; ++i) send(stranger, 1, "wrong key");
  EXPECT_THAT(await_event(station, LinkEvent::Kind::kKeyMismatch), HasSubstr("Set the same `qkey`"));
  EXPECT_EQ(station->counters().qkey_violations, 3U);
  EXPECT_TRUE(station.received.empty());
}

TEST_F(Opening, FindsItsPortBySubnetByDeviceOrUnaided) {
  subnet().add_hca({.link = kIwarp});
  subnet().add_hca({.network = 1});
  subnet().add_hca({.network = 2});
  const RailConfig bare{.transport = TransportKind::kVerbs, .receive_queue = 64};
  EXPECT_EQ(open(edited(bare, [](auto& rail) { rail.subnet = "10.3.0.0/24"; }))->name(), "verbs:hca2/1");
  EXPECT_EQ(open(edited(bare, [](auto& rail) { rail.device = "hca2"; }))->name(), "verbs:hca2/1");
  EXPECT_EQ(open(bare)->name(), "verbs:hca1/1");
}

TEST_F(Opening, PutsTheRailsSettingsOnRoceMulticastAndUnicast) {
  for (const JoinMethod method : {kRdmaCm, kDirect}) {
    const fake::Hca hca = subnet().add_hca({.link = kRoce});
    Station& station = open(edited(hca.rail(method), [](RailConfig& rail) {
      rail.service_level = 3;
      rail.traffic_class = 106;
      rail.hop_limit = 9;
    }));
    Station& peer = open(subnet().add_hca({.link = kRoce}).rail(method));
    for (Station* member : {&station, &peer}) join(*member, 1, kReceive);
    const auto marking = [&] {
      const ibv_ah_attr to = hca.counts().last_sent_to;
      return std::vector<int>{to.sl, to.grh.traffic_class, to.grh.hop_limit};
    };
    connect(station, peer, 1);
    EXPECT_EQ(marking(), (std::vector{3, 106, 9}));
    connect(station, peer, connect(peer, station, 1));
    EXPECT_EQ(marking(), (std::vector{3, 106, 9}));
  }
}

TEST_F(Opening, UnicastOnInfiniBandTakesTheGroupsServiceLevel) {
  const fake::Hca hca = subnet().add_hca();
  Station& station = open(hca.rail());
  Station& peer = open(subnet().add_hca().rail());
  for (Station* member : {&station, &peer}) join(*member, 1, kReceive);
  connect(station, peer, connect(peer, station, 1));
  EXPECT_EQ(hca.counts().last_sent_to.sl, fake::Fabric::kBroadcastServiceLevel);
}

TEST_F(Opening, DevicesListsEveryPort) {
  EXPECT_TRUE(devices().empty());
  subnet().add_hca();
  subnet().add_hca({.link = kRoce, .mtu = 1024});
  subnet().add_hca({.link = kIwarp});
  subnet().add_hca({.ipoib = false}).set_link(false);
  const std::vector<DevicePort> ports = devices();
  ASSERT_EQ(ports.size(), 4U);

  EXPECT_EQ(std::tie(ports[0].device, ports[0].state, ports[0].interface), std::tuple("hca0", "active", "fake0"));
  EXPECT_EQ(std::tie(ports[0].link_layer, ports[0].rate_gbps), std::tuple(LinkLayer::kInfiniBand, 100.0));
  EXPECT_EQ(ports[0].gids, std::vector<std::string>{"[0] fe80::200:0:0:fa01"});
  EXPECT_EQ(ports[0].addresses, std::vector<std::string>{"10.1.0.1"});
  EXPECT_EQ(std::tie(ports[1].link_layer, ports[1].mtu), std::tuple(LinkLayer::kEthernet, 1024U));
  EXPECT_EQ(ports[1].gids.back(), "[3] ::ffff:10.1.0.2 (RoCE v2)");
  EXPECT_TRUE(ports[1].ud_multicast);
  EXPECT_FALSE(ports[2].ud_multicast);
  EXPECT_EQ(std::tie(ports[3].state, ports[3].interface), std::tuple("down", ""));
}

}  // namespace
}  // namespace fanfare::test
