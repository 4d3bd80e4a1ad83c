// Attaching, modes, ownership, and the errors that opening and `check_xdp` give.
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "tests/integration/transport/network.h"
#include "transport/check_xdp.h"
#include "transport/net/wakeup.h"
#include "transport/open.h"
#include "transport/xdp/mode.h"

namespace fanfare::test {
namespace {

using namespace std::chrono_literals;

constexpr std::array kDocumentedCapabilities{CAP_NET_RAW, CAP_NET_ADMIN, CAP_BPF, CAP_PERFMON, CAP_IPC_LOCK};

// Does to the calling thread what systemd's RestrictAddressFamilies does.
void forbid_address_family(uint32_t family) {
  auto code = std::to_array<sock_filter>({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
                                          BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[0])),
                                          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, family, 0, 1),
                                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
                                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
  const sock_fprog filter{code.size(), code.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

class XdpSetUp : public VethTest {
 protected:
  VethFabric::Options options() override {
    require_xdp();
    return {.rails = {RailConfig{.transport = TransportKind::kXdp}, {}, {}}, .queues = 2, .offloads = false};
  }

  RailConfig& rail() { return veth().rail(0); }
  bool has_program() { return says(veth().run(0, "ip link show " + rail().interface), {"prog/xdp"}); }

  // Opening must fail with these words, and checking must foretell it. The caller is already in the namespace.
  void expect_refusal(std::initializer_list<std::string> phrases) {
    std::string foretold;
    for (const std::string& problem : check_xdp(rail())) foretold += problem + "\n";
    EXPECT_TRUE(says(foretold, phrases));
    try {
      open_transport({}, rail());
      ADD_FAILURE() << "the rail opened";
    } catch (const Error& error) {
      EXPECT_TRUE(says(error.what(), phrases));
    }
  }

  // Capabilities belong to a thread, so the test's own keeps its.
  void with_capabilities_except(int missing, const std::function<void()>& body) {
    std::thread{[&] {
      veth().enter(0);
      __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
      std::array<__user_cap_data_struct, 2> sets{};
      for (const int capability : kDocumentedCapabilities) {
        if (capability != missing) sets.at(CAP_TO_INDEX(capability)).effective |= CAP_TO_MASK(capability);
      }
      for (auto& set : sets) set.permitted = set.effective;
      ASSERT_EQ(syscall(SYS_capset, &header, sets.data()), 0);
      body();
    }}.join();
  }

  static constexpr int kNothing = -1;
};

TEST_F(XdpSetUp, SaysWhichModeItGotAndHonoursAPinnedOne) {
  for (const auto& [mode, word, shown] : {std::tuple{XdpMode::kAuto, "native", " xdp "},
                                          {XdpMode::kNative, "native", " xdp "},
                                          {XdpMode::kGeneric, "generic", " xdpgeneric "}}) {
    rail().xdp_mode = mode;
    Station& station = open(0);
    maintain(station);
    EXPECT_TRUE(station.was_told(std::string{"in "} + word + " mode"));
    EXPECT_TRUE(says(veth().run(0, "ip link show eth0"), {shown}));
    close(station);
    EXPECT_FALSE(has_program());
  }
}

TEST_F(XdpSetUp, RefusesAPinnedModeThatTheDriverLacks) {
  rail().xdp_mode = XdpMode::kZeroCopy;
  EXPECT_TRUE(says(refusal(0), {"zero copy", "xdp_mode"}));
  EXPECT_FALSE(has_program());

  veth().run(0, "ip link add plain up link eth0 type macvlan; ip address add 10.77.0.9/24 dev plain");
  rail().interface = "plain";
  rail().xdp_mode = XdpMode::kNative;
  EXPECT_TRUE(says(refusal(0), {"plain refuses native XDP", "xdp_mode"}));
  rail().xdp_mode = XdpMode::kAuto;
  Station& station = open(0);
  maintain(station);
  EXPECT_TRUE(station.was_told("in generic mode"));
}

TEST_F(XdpSetUp, AttachesOnlyOnceWhileItRetriesAModeThatTheDriverLacks) {
  veth().set_link(0, false);
  rail().xdp_mode = XdpMode::kZeroCopy;
  Station& station = open(0);
  veth().set_link(0, true);
  await("the refusal", [&] { return station.was_told("refuses zero copy"); });

  const auto program_id = [&] {
    veth().enter(0);
    uint32_t id = 0;
    bpf_xdp_query_id(static_cast<int>(if_nametoindex("eth0")), 0, &id);
    return id;
  };
  const uint32_t first = program_id();
  EXPECT_NE(first, 0U);
  station->maintain(Clock::now(), station.events);
  EXPECT_EQ(program_id(), first);
  close(station);
  EXPECT_FALSE(has_program());
}

TEST(XdpAutoMode, ResetsACardAndTakesItsFramesOnlyWhereTheHostHasGivenUpTheQueues) {
  using enum XdpMode;
  const auto mode_on = [](const xdp::Card& card, const std::vector<int>& queues) {
    const RailConfig rail{.transport = TransportKind::kXdp, .queues = queues};
    const xdp::ModeChoice choice = xdp::choose_mode(rail, {}, card);
    EXPECT_FALSE(choice.pinned);
    EXPECT_TRUE(choice.fastest != kZeroCopy || xdp::may_use_zero_copy(rail));
    return choice.fastest;
  };
  const xdp::Card card{.driver = "ice", .queues = 4, .rss_queues = std::set{1}};
  EXPECT_EQ(mode_on(card, {}), kGeneric);
  EXPECT_EQ(mode_on(card, {0}), kGeneric) << "what the card cannot hash goes there";
  EXPECT_EQ(mode_on(card, {1, 2}), kGeneric);
  EXPECT_EQ(mode_on(card, {2, 3}), kZeroCopy);
  EXPECT_EQ(mode_on({.driver = "ice", .queues = 4}, {3}), kGeneric) << "it does not say where traffic goes";
  EXPECT_EQ(mode_on({.driver = "virtio_net", .queues = 4}, {3}), kNative);
  EXPECT_EQ(mode_on({.driver = "virtio_net", .has_members = true, .stacked = true}, {}), kGeneric);
}

TEST_F(XdpSetUp, BusyPollsOnlyUnderSpinAndInTheDriver) {
  for (const auto& [idle, mode, polls] : {std::tuple{Idle::kAdaptive, XdpMode::kAuto, false},
                                          {Idle::kSpin, XdpMode::kAuto, true},
                                          {Idle::kSpin, XdpMode::kGeneric, false}}) {
    rail().xdp_mode = mode;
    Station& station = adopt(0, veth().open(0, {.idle = idle}));
    Station& peer = open(1);
    for (Station* member : {&station, &peer}) join(*member, 1, Membership::kReceive);
    connect(station, peer, connect(peer, station, 1));
    EXPECT_EQ(station.was_told("with busy polling"), polls);
    close(station);
    close(peer);
  }
}

TEST_F(XdpSetUp, RefusesAMemberOfABridgeAndAModeThatCannotReceiveOnItsMaster) {
  veth().run(0, "ip link add name br0 up type bridge; ip link set eth0 master br0");
  expect_refusal({"eth0 is a member of br0", "`interface` to br0"});
  rail().interface = "br0";
  for (const XdpMode mode : {XdpMode::kNative, XdpMode::kZeroCopy}) {
    rail().xdp_mode = mode;
    expect_refusal({"br0 gets its frames from member cards", "auto or generic"});
  }
}

TEST_F(XdpSetUp, RefusesAMasterWithFewerQueuesThanAMemberUnlessItHasOnlyOne) {
  veth().run(0,
             "ip link add name br0 numrxqueues 2 up type bridge; ip link add name br1 numrxqueues 1 up type bridge; "
             "ip link add wide numrxqueues 3 numtxqueues 3 type veth peer name far numrxqueues 3 numtxqueues 3; "
             "ip link set eth0 master br0; ip link set wide master br0");
  rail().interface = "br0";
  for (const XdpMode mode : {XdpMode::kAuto, XdpMode::kGeneric}) {
    rail().xdp_mode = mode;
    expect_refusal({"wide has 3 receive queues and br0 only 2", "ethtool -L wide combined 2", "`tx_queues`"});
  }
  veth().run(0, "ethtool -L wide rx 2");
  EXPECT_EQ(refusal(0), "");
  veth().run(0, "ip link set wide master br1");
  rail().interface = "br1";
  EXPECT_EQ(refusal(0), "");
}

TEST_F(XdpSetUp, WarnsOfACardBeneathItThatMergesPackets) {
  const auto warns_on = [&](const std::string& interface) {
    rail().interface = interface;
    Station& station = open(0);
    maintain(station);
    const bool warned = station.was_told("`ethtool -K eth0 gro off`");
    EXPECT_EQ(station.was_told("gro off"), warned) << "only eth0 is a card";
    close(station);
    return warned;
  };
  veth().run(0, "ethtool -K eth0 gro on");
  rail().xdp_mode = XdpMode::kGeneric;
  EXPECT_FALSE(warns_on("eth0"));
  veth().run(0, "ip link add name br0 up type bridge; ip link set eth0 master br0");
  EXPECT_TRUE(warns_on("br0"));
  veth().run(0, "ip link add child up link br0 type macvlan");
  EXPECT_TRUE(warns_on("child"));
  veth().run(0, "ethtool -K eth0 gro off");
  EXPECT_FALSE(warns_on("child"));
}

TEST_F(XdpSetUp, SaysThatAnEarlierNodeHasChosenGenericMode) {
  rail().queues = {0};
  rail().xdp_mode = XdpMode::kGeneric;
  open(0);
  rail().queues = {1};
  rail().xdp_mode = XdpMode::kNative;
  expect_refusal({"in generic mode", "start this one first"});
  rail().xdp_mode = XdpMode::kAuto;
  Station& second = open(0);
  maintain(second);
  EXPECT_TRUE(second.was_told("in generic mode, on queue 1: another node attached the program to eth0"));
}

TEST_F(XdpSetUp, TheProgramIsGoneAndTheQueuesAreFreeAfterSigkill) {
  const net::Doorbell opened;
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      const auto transport = veth().open(0, {});
      opened.wake();
      pause();
    } catch (const Error&) {
      opened.wake();
    }
    _exit(1);
  }
  ASSERT_GT(child, 0);
  EXPECT_TRUE(readable(opened.descriptor(), 20s));
  EXPECT_TRUE(has_program());
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  await("the program to go", [&] { return !has_program(); });
  EXPECT_EQ(refusal(0), "");
}

TEST_F(XdpSetUp, ASecondNodeOnAQueueIsRefusedAndTheFirstCarriesOn) {
  rail().queues = {1};
  Station& owner = open(0);
  Station& peer = open(1);
  join(owner, 1, Membership::kReceive);
  join(peer, 1, Membership::kReceive);

  veth().enter(0);
  rail().queues = {};
  expect_refusal({"queue 1 of eth0 already has an owner", "`queues`"});
  with_capabilities_except(kNothing, [&] { expect_refusal({"already has an XDP program", "stop that node"}); });
  rail().queues = {0};
  rail().xdp_mode = XdpMode::kGeneric;
  expect_refusal({"in native mode", "same xdp_mode"});
  connect(owner, peer, connect(peer, owner, 1));
}

TEST_F(XdpSetUp, LeavesAnotherXdpProgramAlone) {
  const std::array<bpf_insn, 2> pass{{{BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, XDP_PASS}, {BPF_JMP | BPF_EXIT}}};
  const Descriptor program{bpf_prog_load(BPF_PROG_TYPE_XDP, "firewall", "", pass.data(), pass.size(), nullptr)};
  veth().enter(0);
  ASSERT_EQ(bpf_xdp_attach(static_cast<int>(if_nametoindex("eth0")), program.get(), 0, nullptr), 0);
  expect_refusal({"already has an XDP program", "ip link set eth0 xdp off"});
  EXPECT_TRUE(has_program());
}

TEST_F(XdpSetUp, TheDocumentedCapabilitiesAreEnoughAndCheckingAttachesNothing) {
  with_capabilities_except(kNothing, [&] { EXPECT_EQ(check_xdp(rail()), std::vector<std::string>{}); });
  EXPECT_FALSE(has_program());
  with_capabilities_except(kNothing, [&] { EXPECT_NO_THROW(open_transport({}, rail())); });
}

TEST_F(XdpSetUp, NamesTheCureForAMissingCapabilityEvenIfTheLinkIsDown) {
  for (const bool up : {true, false}) {
    veth().set_link(0, up);
    for (const int missing : {CAP_NET_RAW, CAP_NET_ADMIN}) {
      with_capabilities_except(missing, [&] { expect_refusal({"CAP_NET_RAW, CAP_NET_ADMIN, CAP_BPF", "setcap"}); });
    }
  }
}

TEST_F(XdpSetUp, NamesTheCureForALowLockedMemoryLimit) {
  rlimit original{};
  getrlimit(RLIMIT_MEMLOCK, &original);
  const rlimit low{64 << 10, original.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
  with_capabilities_except(CAP_IPC_LOCK, [&] { expect_refusal({"cannot lock 5120 KiB", "ulimit -l"}); });
  rail().xdp_mode = XdpMode::kZeroCopy;  // 1,024 frames of 4 KiB for the ring, 1,152 for the driver and 512 to send.
  with_capabilities_except(CAP_IPC_LOCK, [&] { expect_refusal({"cannot lock 10752 KiB", "ulimit -l"}); });
  setrlimit(RLIMIT_MEMLOCK, &original);
}

TEST_F(XdpSetUp, NamesTheAddressFamilyThatAServiceMayNotUse) {
  with_capabilities_except(kNothing, [&] {
    forbid_address_family(AF_PACKET);
    expect_refusal({"add AF_PACKET to the service's RestrictAddressFamilies"});
  });
  with_capabilities_except(kNothing, [&] {
    forbid_address_family(AF_XDP);
    expect_refusal({"add AF_XDP to the service's RestrictAddressFamilies"});
  });
}

TEST_F(XdpSetUp, NamesTheCureForAnOldKernel) {
  with_capabilities_except(kNothing, [&] {
    personality(UNAME26);  // The kernel tells this thread that it is 2.6.
    expect_refusal({"needs Linux 5.9", "this is 2.6", "upgrade"});
  });
}

TEST_F(XdpSetUp, NamesTheCureForARailThatTheCardCannotServe) {
  veth().enter(0);
  rail().queues = {2};
  expect_refusal({"no receive queue 2", "from 0 to 1"});
  rail().queues = {};
  rail().packet_size = 1473;
  expect_refusal({"eth0 has 1500"});
  rail().packet_size = 3799;
  expect_refusal({"3798 or less"});
  rail() = {.transport = TransportKind::kXdp, .interface = "lo"};
  expect_refusal({"Ethernet", "transport: udp"});
}

TEST_F(XdpSetUp, AttachesAgainWhenTheDeviceComesBackFromAnotherNamespace) {
  Station& traveller = open(0);
  Station& peer = open(1);
  for (Station* station : {&traveller, &peer}) join(*station, 1, Membership::kReceive);
  const Namespace elsewhere;
  veth().run(0, "ip link set eth0 netns " + elsewhere.path());
  await("the down event", [&] { return traveller.count(LinkEvent::Kind::kDown) == 1; });

  elsewhere.enter();
  shell("ip link set eth0 netns " + veth().host(0).path());
  veth().run(0, "ip address add 10.77.0.1/24 dev eth0");
  veth().set_link(0, true);
  await("the up event", [&] { return traveller.count(LinkEvent::Kind::kUp) == 1 && traveller->joined(group(1)); });
  connect(peer, traveller, connect(traveller, peer, 1));
  EXPECT_EQ(traveller->counters().rebuilds, 1U);
}

}  // namespace
}  // namespace fanfare::test
