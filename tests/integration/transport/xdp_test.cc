// Which packets take the rings, and what they look like on the wire.
#include <sys/socket.h>

#include "tests/integration/transport/network.h"
#include "transport/net/socket.h"
#include "transport/xdp/frame.h"

namespace fanfare::test {
namespace {

using namespace std::chrono_literals;
using Datagrams = std::vector<std::string>;
using enum Membership;

constexpr uint32_t kHostZero = 0x0a4d'0001;

// Host 0 has XDP and the others UDP, on links with four queues.
class Xdp : public VethTest {
 protected:
  VethFabric::Options options() override {
    require_xdp();
    return {.rails = {RailConfig{.transport = TransportKind::kXdp}, {}, {}}, .queues = 4, .offloads = false};
  }

  // A flow's queue depends on its ports, so each datagram comes from a socket of its own.
  void send_flows(size_t count, net::Endpoint to, size_t size = 100) {
    veth().enter(1);
    for (size_t flow = 0; flow < count; ++flow) {
      const Descriptor socket = net::open_udp_socket();
      net::set_option(socket, IPPROTO_IP, IP_MULTICAST_IF, in_addr{htonl(kHostZero + 1)}, "IP_MULTICAST_IF");
      const sockaddr_in name = to.name();
      const std::string text = pattern(size, flow);
      ASSERT_GT(sendto(socket.get(), text.data(), size, 0, reinterpret_cast<const sockaddr*>(&name), sizeof name), 0);
    }
  }

  void await_bypass(Station& from, Station& to, const PeerAddress& address) {
    await("unicast to bypass the kernel", [&] {
      const uint64_t before = statistic(from.host, "UdpOutDatagrams");
      connect(from, to, address);
      return statistic(from.host, "UdpOutDatagrams") == before;
    });
  }

  static net::Endpoint endpoint_of_group(uint32_t index) { return {group(index).ipv4, RailConfig{}.udp_port}; }
};

TEST_F(Xdp, MulticastAndUnicastBypassTheKernelAndPassAnotherKernelsChecksums) {
  Station& bypass = open(0);
  Station& sockets = open(1);
  join(bypass, 1, kSend);
  join(bypass, 2, kReceive);
  join(sockets, 1, kReceive);
  join(sockets, 2, kSend);
  const PeerAddress bypass_address = connect(bypass, sockets, 1);
  const PeerAddress sockets_address = connect(sockets, bypass, 2);
  await_bypass(bypass, sockets, sockets_address);
  connect(sockets, bypass, bypass_address);
  const uint64_t sent_by_kernel = statistic(0, "UdpOutDatagrams");

  for (size_t size = 1; size <= 100; ++size) {
    send(bypass, 1, pattern(size, 1));
    send(bypass, sockets_address, pattern(size, 2));
    send(sockets, 2, pattern(size, 3));
    send(sockets, bypass_address, pattern(size, 4));
  }
  await("all of them", [&] { return bypass.received.size() == 200 && sockets.received.size() == 200; });
  EXPECT_EQ(statistic(0, "UdpInDatagrams"), 0U);
  EXPECT_EQ(statistic(0, "UdpOutDatagrams"), sent_by_kernel);
  EXPECT_EQ(statistic(1, "UdpInCsumErrors"), 0U);
  EXPECT_EQ(bypass->name(), "xdp:eth0");
}

TEST_F(Xdp, TheKernelHoldsTheMembershipsAndFollowsAPeersNewMacAddress) {
  Station& bypass = open(0);
  Station& peer = open(1);
  join(bypass, 1, kReceive);
  join(peer, 1, kSend);
  EXPECT_TRUE(says(veth().run(0, "ip maddress show dev eth0"), {"239.195.240.1"}));
  const PeerAddress address = connect(peer, bypass, 1);
  await_bypass(bypass, peer, address);

  veth().run(1, "sysctl -qw net.ipv4.conf.eth0.arp_notify=1; ip link set eth0 address 02:00:00:00:00:42");
  await_bypass(bypass, peer, address);
  EXPECT_TRUE(says(veth().run(0, "ip neighbour show 10.77.0.2"), {"02:00:00:00:00:42"}));
}

TEST_F(Xdp, SendsToAPeerOnAnotherSubnetThroughItsRouter) {
  // Host 1 answers ARP only for the address on its eth0, so the other can be reached only through that one.
  veth().run(1, "sysctl -qw net.ipv4.conf.all.arp_ignore=1; ip address add 10.88.0.2/32 dev lo");
  veth().run(0, "ip route add 10.88.0.0/24 via 10.77.0.2");
  Station& bypass = open(0);
  Station& peer = open(1);
  join(bypass, 1, kReceive);
  join(peer, 1, kSend);
  const uint16_t port = net::Endpoint::of(connect(peer, bypass, 1)).port;
  await_bypass(bypass, peer, net::Endpoint{0x0a58'0002, port}.peer());
}

TEST_F(Xdp, LeavesAllOtherTrafficToTheKernel) {
  Station& bypass = open(0);
  join(bypass, 1, kReceive);
  const Descriptor other = net::open_udp_socket();
  const uint16_t other_port = net::bind_socket(other, {INADDR_ANY, 0});
  const auto arrives = [&](net::Endpoint to, size_t size) {
    send_flows(1, to, size);
    std::string text(size + 1, '\0');
    return readable(other.get(), 20s) && recv(other.get(), text.data(), text.size(), 0) == static_cast<ssize_t>(size);
  };
  EXPECT_TRUE(arrives({kHostZero, other_port}, 100)) << "unicast, and the ARP before it";
  EXPECT_TRUE(arrives({kHostZero, other_port}, 5000)) << "fragments";
  EXPECT_TRUE(arrives({group(1).ipv4, other_port}, 100)) << "the same group on another port";
  collect(bypass);
  EXPECT_EQ(bypass.received, Datagrams{});
}

TEST_F(Xdp, ServesEveryQueueByDefault) {
  Station& bypass = open(0);
  join(bypass, 1, kReceive);
  EXPECT_TRUE(bypass.was_told("on queues 0, 1, 2, 3"));
  send_flows(200, endpoint_of_group(1));
  await("every flow", [&] { return bypass.received.size() == 200; });
  EXPECT_EQ(statistic(0, "UdpInDatagrams"), 0U);
  const std::string counters = veth().run(0, "ethtool -S eth0");
  for (const char* queue : {"0", "1", "2", "3"}) {
    EXPECT_TRUE(says(counters, {std::string{"rx_queue_"} + queue + "_xdp_redirect: "}));
    EXPECT_FALSE(says(counters, {std::string{"rx_queue_"} + queue + "_xdp_redirect: 0\n"}));
  }
}

TEST_F(Xdp, NodesOnDifferentQueuesShareACardAndOutliveEachOther) {
  veth().rail(0).queues = {0, 1};
  Station& first = open(0);
  veth().rail(0).queues = {2};
  Station& second = open(0);
  join(first, 1, kReceive);
  join(second, 2, kReceive);
  EXPECT_TRUE(second.was_told("on queue 2"));

  // What arrives on a queue that the node does not own reaches it through the kernel.
  const auto expect_some_bypass = [&](Station& station, uint32_t index) {
    const uint64_t before = statistic(0, "UdpInDatagrams");
    station.received.clear();
    send_flows(200, endpoint_of_group(index));
    await("every flow", [&] { return station.received.size() == 200; });
    const uint64_t through_kernel = statistic(0, "UdpInDatagrams") - before;
    EXPECT_GT(through_kernel, 0U);
    EXPECT_LT(through_kernel, 200U);
  };
  expect_some_bypass(first, 1);
  expect_some_bypass(second, 2);
  close(first);
  expect_some_bypass(second, 2);
  close(second);
  EXPECT_FALSE(says(veth().run(0, "ip link show eth0"), {"xdp"}));
}

TEST_F(Xdp, TakesAGroupBackFromTheKernelWhenItsOtherLocalMemberLeaves) {
  Station& bypass = open(0);
  veth().rail(0).transport = TransportKind::kUdp;
  Station& neighbour = open(0);
  Station& sender = open(1);
  join(sender, 1, kSend);
  join(bypass, 1, kReceive);
  join(neighbour, 1, kReceive);
  connect(sender, neighbour, 1);
  connect(sender, bypass, 1);
  EXPECT_TRUE(bypass.was_told("239.195.240.1, so that group is received through the kernel"));

  send(bypass, 1, "once");
  send(bypass, 1, "end");
  await("both members", [&] { return bypass.has("end") && neighbour.has("end"); });
  EXPECT_EQ(bypass.received, (Datagrams{"once", "end"}));
  EXPECT_EQ(neighbour.received, (Datagrams{"once", "end"}));

  close(neighbour);
  await("the rings to take over", [&] {
    const uint64_t before = statistic(0, "UdpInDatagrams");
    connect(sender, bypass, 1);
    return statistic(0, "UdpInDatagrams") == before;
  });
}

TEST_F(Xdp, LeavesEverythingToTheKernelWhileAMacvlanIsUpInAnotherNamespace) {
  Station& bypass = open(0);
  Station& sender = open(1);
  join(sender, 1, kSend);
  join(bypass, 1, kReceive);
  const uint32_t capacity_of_rings = bypass->receive_capacity();

  // Made there, the child leaves no trace among the parent's links, nor an id for its namespace.
  veth().run(2, "ip link delete eth0");
  veth().run(0, "ip link add link eth0 name child netns " + veth().host(2).path() + " type macvlan");
  veth().run(2, "ip address add 10.77.0.3/24 dev child; ip link set child up");
  veth().rail(2).interface = "child";
  Station& container = open(2);
  join(container, 1, kReceive);
  await("the warning", [&] { return bypass.was_told("a VLAN or macvlan is up on eth0"); });
  EXPECT_EQ(bypass.count(LinkEvent::Kind::kWarning), 1U);
  EXPECT_EQ(bypass->receive_capacity(), sender->receive_capacity()) << "that of a socket";

  connect(sender, container, 1);
  const Datagrams five{"1", "2", "3", "4", "5"};
  for (const std::string& datagram : five) send(sender, 1, datagram);
  await("both members", [&] { return bypass.has("5") && container.has("5"); });
  EXPECT_EQ(container.received, five);
  EXPECT_EQ(Datagrams(bypass.received.end() - 5, bypass.received.end()), five);

  veth().run(2, "ip link set child down");
  await("the note", [&] { return bypass.was_told("eth0 has no VLAN or macvlan now"); });
  const uint64_t through_kernel = statistic(0, "UdpInDatagrams");
  connect(sender, bypass, 1);
  EXPECT_EQ(statistic(0, "UdpInDatagrams"), through_kernel);
  EXPECT_EQ(bypass->receive_capacity(), capacity_of_rings);
}

TEST_F(Xdp, TakesNeitherALowerDeviceNorAGroupWithTheAllHostsMacAddressForAChild) {
  veth().run(0, "ip address flush dev eth0; ip link add link eth0 name upper up type macvlan");
  veth().run(0, "ip address add 10.77.0.1/24 dev upper; ip address add 239.128.0.1/32 dev upper autojoin");
  veth().rail(0).interface = "upper";
  Station& bypass = open(0);
  Station& sender = open(1);
  join(sender, 1, kSend);
  join(bypass, 1, kReceive);
  connect(sender, bypass, 1);
  EXPECT_EQ(bypass.count(LinkEvent::Kind::kWarning), 0U);
  EXPECT_EQ(statistic(0, "UdpInDatagrams"), 0U);
}

TEST_F(Xdp, ServesEachQueueOfAMastersMember) {
  veth().run(0, "ip address flush dev eth0; ip link add name master numrxqueues 6 up type bridge mcast_snooping 0");
  veth().run(0, "ip link set eth0 master master; ip address add 10.77.0.1/24 dev master");
  veth().rail(0).interface = "master";
  Station& bypass = open(0);
  maintain(bypass);
  EXPECT_TRUE(bypass.was_told("in generic mode, on queues 0, 1, 2, 3"));
  EXPECT_FALSE(bypass.was_told("3, 4")) << "the member has no fifth queue";
}

TEST_F(Xdp, CountsWhatAFullRingDrops) {
  veth().rail(0).socket_buffer = 1 << 20;
  Station& bypass = open(0);
  join(bypass, 1, kReceive);
  constexpr size_t kSent = 3000;  // Four rings hold 2048.
  send_flows(kSent, endpoint_of_group(1));
  await("each to be counted", [&] { return bypass.received.size() + bypass->counters().receive_drops == kSent; });
  EXPECT_GT(bypass->counters().receive_drops, 0U);
  EXPECT_EQ(bypass->counters().receive_queue_low_water, 0U);
}

TEST_F(Xdp, AcceptsTheUnfinishedChecksumsAndUnsplitBatchesOfAVirtualLink) {
  veth().run(1, "ethtool -K eth0 tx on");
  veth().run_on_switch("ethtool -K port0 tx on");
  veth().rail(0).xdp_mode = XdpMode::kGeneric;
  Station& bypass = open(0);
  Station& sender = open(1);
  join(bypass, 1, kReceive);
  join(sender, 1, kSend);
  connect(sender, bypass, 1);
  EXPECT_EQ(statistic(0, "UdpInDatagrams"), 0U);

  const std::string text = pattern(1400, 1);
  send(sender, std::vector<Outgoing>(10, {.group = 1, .payload = bytes_of(text)}));
  await("the batch", [&] { return bypass.received == Datagrams(10, text); });
  EXPECT_EQ(statistic(0, "UdpInDatagrams"), 1U) << "a batch too large for a frame is left for the kernel to split";
}

TEST(XdpFrame, IsRefusedIfAnyBitAfterTheEthernetHeaderFlipsOrItIsCutShort) {
  const std::string text = pattern(33, 1);
  const net::Endpoint from{kHostZero, 40'000};
  std::vector<std::byte> frame(xdp::kDatagramOffset + text.size());
  ASSERT_EQ(xdp::write_frame(frame.data(), {.from = from, .to = {0xefc0'0001, 17'380}, .hop_limit = 1},
                             {.payload = bytes_of(text)}),
            frame.size());
  const Incoming intact = xdp::read_frame(frame).value_or(Incoming{});
  EXPECT_EQ(intact.from, from.peer());
  EXPECT_EQ(intact.bytes.size(), text.size());

  for (size_t size = 0; size < frame.size(); ++size) EXPECT_FALSE(xdp::read_frame({frame.data(), size})) << size;
  for (size_t bit = xdp::kIpOffset * 8; bit < frame.size() * 8; ++bit) {
    std::vector<std::byte> damaged = frame;
    damaged[bit / 8] ^= std::byte{1} << bit % 8;
    EXPECT_FALSE(xdp::read_frame(damaged)) << bit;
  }

  frame.resize(frame.size() + 9, std::byte{0x55});
  EXPECT_EQ(xdp::read_frame(frame).value_or(Incoming{}).bytes.size(), text.size()) << "Ethernet may pad a frame";
}

TEST(XdpFrame, AddressesAGroupByItsLowTwentyThreeBits) {
  EXPECT_EQ(xdp::multicast_mac(0xefc3'f001), xdp::pack({0x01, 0x00, 0x5e, 0x43, 0xf0, 0x01}));
}

}  // namespace
}  // namespace fanfare::test
