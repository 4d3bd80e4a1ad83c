#include <fanfare/config.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "config/config_hash.h"
#include "config/effective.h"
#include "config/limits.h"

namespace fanfare {
namespace {

using Hosts = std::vector<std::string>;
using Cases = std::vector<std::pair<std::string, std::string>>;

std::string rail_with(const std::string& keys) { return "rails: [{subnet: 10.0.0.0/16, " + keys + "}]"; }

RailConfig rail_of(const std::string& keys) { return Config::parse(rail_with(keys)).rails.at(0); }

std::string refusal(const std::string& yaml) {
  try {
    Config::parse(yaml, "f.yaml");
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "accepted";
}

void expect_refusal(const std::string& yaml, const std::string& start) {
  const std::string expected = "f.yaml:1: " + start;
  EXPECT_EQ(refusal(yaml).substr(0, expected.size()), expected) << yaml;
}

std::string many_peers(size_t count) {
  std::string list = "peers: [host-0";
  for (size_t i = 1; i < count; ++i) list += ", host-" + std::to_string(i);
  return list + ']';
}

TEST(Peers, AreAddressesAndNames) {
  EXPECT_EQ(rail_of("peers: [10.0.0.1, host-b, c_1.example]").peers, (Hosts{"10.0.0.1", "host-b", "c_1.example"}));
  EXPECT_TRUE(rail_of("transport: udp").peers.empty());
}

TEST(Peers, TakeAPlaceholderForEachHost) {
  setenv("A_PEER", "10.0.0.7", 1);
  unsetenv("NO_PEER");
  EXPECT_EQ(rail_of(R"(peers: ["${A_PEER}", "${NO_PEER:-host-b}"])").peers, (Hosts{"10.0.0.7", "host-b"}));
}

TEST(Peers, ArePrintedAndHashedOnlyWhenSet) {
  const Config config = Config::parse(rail_with("peers: [10.0.0.1, 'null', 1e3]"));
  EXPECT_EQ(Config::parse(effective_yaml(config)).rails.at(0).peers, config.rails.at(0).peers);
  EXPECT_NE(config_hash(config), config_hash(Config::parse(rail_with("peers: [10.0.0.1]"))));
  EXPECT_EQ(effective_yaml(Config::parse(rail_with("transport: udp"))).find("peers"), std::string::npos);
}

TEST(Peers, UseThePortsAfterUdpPortByDefault) {
  EXPECT_EQ(effective_unicast_port(rail_of("peers: [a]")), "17381-17396");
  EXPECT_EQ(effective_unicast_port(rail_of("peers: [a], udp_port: 65519")), "65520-65535");
  EXPECT_EQ(effective_unicast_port(rail_of("peers: [a], unicast_port: 5000-5003")), "5000-5003");
  EXPECT_EQ(effective_unicast_port(rail_of("transport: udp")), "");
}

TEST(Peers, MayReachEachLimit) {
  EXPECT_EQ(rail_of(many_peers(limits::kPeerHosts)).peers.size(), limits::kPeerHosts);
  EXPECT_EQ(refusal(rail_with("peers: [a], unicast_port: 5000-5063")), "accepted");
  EXPECT_EQ(refusal("groups: 2048\n" + rail_with("peers: [a]")), "accepted");
}

TEST(Peers, RefuseWhatIsNotAListOfHosts) {
  const Cases cases{
      {"host-b", R"(found "host-b"; write a list, such as [10.0.0.1, host-b])"},
      {"[]", "is empty; list the hosts, or leave the key out for multicast"},
      {"[[a]]", "found a list; write one value"},
      {"['']", R"("" is not one host)"},
      {"['a b']", R"("a b" is not one host)"},
      {"[10.0.0.0/24]", R"("10.0.0.0/24" is not one host)"},
      {"['10.0.0.1:17381']", R"("10.0.0.1:17381" has a port or is IPv6)"},
      {"['fd00::1']", R"("fd00::1" has a port or is IPv6)"},
      {"[10.0.0.256]", R"("10.0.0.256" is not an IPv4 address)"},
      {"[10.0.1]", R"("10.0.1" is not an IPv4 address)"},
      {"[0.0.0.0]", R"("0.0.0.0" is no host's address)"},
      {"[224.0.0.1]", R"("224.0.0.1" is no host's address)"},
      {"[255.255.255.255]", R"("255.255.255.255" is no host's address)"},
      {"[a, b, a]", R"("a" is listed twice)"},
  };
  for (const auto& [list, complaint] : cases) {
    expect_refusal(rail_with("peers: " + list), "rails[0].peers: " + complaint);
  }
}

TEST(Peers, RefuseSettingsThatCannotWorkWithThem) {
  const Cases cases{
      {"peers: [a], transport: xdp", "peers: a list has no effect with transport: xdp"},
      {"peers: [a], transport: verbs", "peers: a list has no effect with transport: verbs"},
      {"peers: [a], hop_limit: 1", R"(hop_limit: "1" is for multicast)"},
      {"peers: [a], udp_port: 65520", R"(udp_port: "65520" leaves no ports after it)"},
      {"peers: [a], unicast_port: 5000-5064", R"(unicast_port: "5000-5064" is too wide)"},
      {many_peers(limits::kPeerHosts + 1), "peers: lists 257 hosts; list at most 256"},
  };
  for (const auto& [keys, complaint] : cases) expect_refusal(rail_with(keys), "rails[0]." + complaint);
  expect_refusal("groups: 2049\n" + rail_with("peers: [a]"), R"(groups: "2049" is too many for a rail with peers)");
}

TEST(Peers, OnLoopbackAreOnlyThisHost) {
  EXPECT_EQ(refusal("rails: [{peers: [127.0.0.1, localhost]}]"), "accepted");
  expect_refusal("rails: [{peers: [127.0.0.1, host-b]}]", R"(rails[0].peers: "host-b" cannot be reached)");
}

TEST(Peers, MayUseUdpPortUnlessAnotherRailHasItForMulticast) {
  EXPECT_EQ(refusal(rail_with("peers: [a], unicast_port: 17380-17389")), "accepted");
  expect_refusal("rails: [{interface: eth0, peers: [a], unicast_port: 17380-17389}, {interface: eth1}]",
                 R"(rails[0].unicast_port: "17380-17389" includes udp_port 17380)");
}

TEST(Peers, SetInCodeAreHeldToTheSameRules) {
  Config config;
  RailConfig& rail = config.rails.emplace_back();
  rail.interface = "eth0";
  rail.peers = Hosts{"10.0.0.1", "host-b"};
  EXPECT_NO_THROW(config.validate());
  rail.transport = TransportKind::kXdp;
  EXPECT_THROW(config.validate(), ConfigError);
  rail.transport = TransportKind::kUdp;
  rail.peers.emplace_back("host c");
  EXPECT_THROW(config.validate(), ConfigError);
}

}  // namespace
}  // namespace fanfare
