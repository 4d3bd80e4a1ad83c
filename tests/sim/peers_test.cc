// Rails without multicast.
#include "middleware/wire/record.h"
#include "tests/sim/fixture.h"
#include "transport/fanout/peering_packet.h"

namespace fanfare::sim {
namespace {

using fanout::PeeringHeader;
using fanout::PeeringPacket;

Config with_peers(Config config = make_config()) {
  for (RailConfig& rail : config.rails) rail.peers = {"every-host"};
  return config;
}

class Peers : public Simulation {
 protected:
  Peers() {
    world.network().on_send = [](const Packet& packet) { EXPECT_FALSE(packet.multicast); };
  }

  const Load load{.messages = 500, .size = kFillsPacket, .interval = 100us, .burst = 5};
};

TEST_F(Peers, CarryAShortStreamToEarlierSubscribersThroughLoss) {
  const Config config = with_peers(make_config({}, 2));
  for (const char* pattern : {"t", "*"}) world.subscribe(world.start(config), pattern);
  world.run_for(200ms);
  world.publish(world.start(config), "t").send({.messages = 20, .burst = 20});
  for (Process& process : world.processes()) process.port(0).faults.loss = process.port(1).faults.loss = 10;
  world.run_for(1ms);
  EXPECT_EQ(close().complete, 2);
  EXPECT_EQ(account(0).delivered() + account(1).delivered(), 40);
}

TEST_F(Peers, SendDataOnlyToNodesThatAskedAndRepairOnlyThoseThatLack) {
  connect(with_peers(), 3);
  Consumer& other = world.subscribe(world.start(with_peers()), "another");
  world.run_for(200ms);
  world.network().drops = [&](const Packet& packet, const Port& to) {
    return packet.is_new_data() && &to != &receiver(2).port() && packet.read<wire::DataHeader>().number % 10 == 0;
  };
  producer().send(load);
  ASSERT_TRUE(settles());
  EXPECT_EQ(other.process().port().new_data_bytes, 0);
  EXPECT_GT(receiver(0).port().repair_bytes, 0);
  EXPECT_EQ(receiver(2).port().repair_bytes, 0);

  consumer(2).leave();
  world.run_for(10ms);
  const uint64_t before = receiver(2).port().new_data_bytes;
  producer().send(load);
  ASSERT_TRUE(settles());
  EXPECT_EQ(receiver(2).port().new_data_bytes, before);
}

TEST_F(Peers, ResumeAtTheSameMemberAfterAFullQueue) {
  connect(with_peers(), 20, {.link = {.megabits = 100, .send_queue_bytes = 16 << 10}});
  constexpr size_t kBytesOnWire = kFramingBytes + sizeof(wire::DataHeader) + sizeof(wire::RecordHeader) + kFillsPacket;
  producer().send({.messages = 200, .size = kFillsPacket, .burst = 200});
  ASSERT_TRUE(settles());
  EXPECT_GT(sender().counter("send_queue_full"), 0);
  for (size_t i = 0; i < 20; ++i) EXPECT_EQ(receiver(i).port().new_data_bytes, 200 * kBytesOnWire);
}

TEST_F(Peers, StartAfreshAfterAPacketThatOnlySomeGotWasGivenUp) {
  connect(with_peers(), 20, {.link = {.megabits = 100, .send_queue_bytes = 16 << 10}});
  producer().send({.messages = 1, .size = kFillsPacket});
  ASSERT_TRUE(world.run_until([this] { return sender().counter("send_queue_full") > 0; }, 1ms));
  sender().port().link.send_queue_bytes = 0;
  ASSERT_TRUE(world.run_until([this] { return sender().counter("send_drops") > 0; }, 1s));

  sender().port().link.send_queue_bytes = 1 << 20;
  std::vector<std::byte> first;
  size_t copies = 0;
  world.network().on_send = [&](const Packet& packet) {
    if (packet.from != &sender().port() || PeeringPacket::is_one(packet.bytes)) return;
    const bool answers =
        packet.is(wire::Type::kHeartbeat) &&
        (packet.read<wire::Heartbeat>(sizeof(wire::ControlHeader)).flags & wire::Heartbeat::kAnswer) != 0;
    if (first.empty() && !answers) first = packet.bytes;
    copies += packet.bytes == first ? 1 : 0;
  };
  ASSERT_TRUE(settles(5s));
  EXPECT_GE(copies, 20U);
  world.network().on_send = [](const Packet&) {};
}

TEST_F(Peers, ADeadOneCostsTheOthersNothingAndSoonGetsNothing) {
  connect(with_peers(make_config({.slow_subscriber = SlowSubscriber::kSkip})), 2);
  receiver(0).kill();
  producer().send({.messages = 4000, .interval = 1ms});
  world.run_for(3500ms);
  uint64_t sent = 0;
  const uint64_t packets = sender().counter("data_packets_sent");
  world.network().on_send = [&](const Packet& packet) { sent += packet.is_new_data() ? 1 : 0; };
  ASSERT_TRUE(settles());
  EXPECT_EQ(sent, sender().counter("data_packets_sent") - packets);
  EXPECT_LT(latency(account(1)), 15);
}

TEST_F(Peers, AForgedRequestAimsOnlyOnePacketOfItsOwnSizeAtItsVictim) {
  PeeringPacket seen;
  world.network().on_send = [&](const Packet& packet) {
    if (PeeringPacket::is_one(packet.bytes)) seen = PeeringPacket::read(packet.bytes);
  };
  connect(with_peers());
  world.run_for(1s);
  Port& victim = world.network().add_port(1, {});  // On no fabric that is searched.
  const std::unique_ptr<Transport> open = victim.open();
  size_t bytes = 0;
  victim.on_packet = [&](const Packet& packet, Arrival) { bytes += packet.bytes.size(); };

  // Even the tokens of another address do not help.
  PeeringPacket forged = seen;
  forged.header.session = 1;
  forged.header.version = 1000;
  forged.groups.fill(0xff);
  victim.inject(sender().port(), forged.bytes());
  producer().send(load);
  world.run_for(40s);
  EXPECT_EQ(bytes, sizeof(PeeringHeader));
}

TEST_F(Peers, AForgedNakAimsNothingAtItsVictim) {
  connect(with_peers());
  std::vector<std::byte> nak;
  world.network().on_send = [&](const Packet& packet) {
    if (packet.is(wire::Type::kNak)) nak = packet.bytes;
  };
  drop_data(receiver().port(), [](uint64_t index) { return index == 3; });
  producer().send(load);
  ASSERT_TRUE(settles());
  ASSERT_FALSE(nak.empty());

  Port& victim = world.network().add_port(1, {});
  const std::unique_ptr<Transport> open = victim.open();
  size_t packets = 0;
  victim.on_packet = [&](const Packet&, Arrival) { ++packets; };
  const uint64_t naks = sender().counter("naks_received");
  victim.inject(sender().port(), nak);
  world.run_for(5s);
  EXPECT_EQ(sender().counter("naks_received"), naks + 1);
  EXPECT_EQ(packets, 0);
}

TEST_F(Peers, AnEchoServiceDoesNotPassTheProbe) {
  PeeringPacket seen;
  world.network().on_send = [&](const Packet& packet) {
    if (PeeringPacket::is_one(packet.bytes)) seen = PeeringPacket::read(packet.bytes);
  };
  connect(with_peers());
  Port& echo = world.network().add_port(1, {});
  const std::unique_ptr<Transport> open = echo.open();
  size_t packets = 0;
  echo.on_packet = [&](const Packet& packet, Arrival) {
    ++packets;
    echo.inject(sender().port(), packet.bytes);
  };
  seen.header.session = 1;
  echo.inject(sender().port(), seen.bytes());
  world.run_for(5s);
  EXPECT_EQ(packets, 1);
}

TEST_F(Peers, FindEachOtherAfterALongPartition) {
  connect(with_peers());
  receiver().port().faults = {.deaf = true, .mute = true};
  world.run_for(60s);
  world.network().heal();
  EXPECT_TRUE(world.run_until([&] { return account().state == State::kFollowing; }, 5s));
}

TEST_F(Peers, AreKeptWhileTheCallerIsAway) {
  Config config = with_peers(make_config({.delivery = Delivery::kBestEffort}));
  connect(config);
  sender().hold_rails(4s);
  world.run_for(4s);
  producer().send({});
  ASSERT_TRUE(settles());
  EXPECT_EQ(account().delivered(), 1);
}

using LoneNode = Simulation;

TEST_F(LoneNode, SuggestsPeersOnlyIfItHearsNobody) {
  connect(make_config());
  Process& alone = world.start(make_config());
  alone.port().faults.deaf = true;
  world.subscribe(alone, "t");
  world.run_for(4s);
  EXPECT_TRUE(has_logged(alone, "`peers`"));
  EXPECT_FALSE(has_logged(receiver(), "`peers`"));
}

}  // namespace
}  // namespace fanfare::sim
