// The packets in version_1.txt must always be understood, and today's code must still write them.
#include <gtest/gtest.h>

#include <fstream>

#include <sstream>
#include <utility>

#include "middleware/directory/decode.h"
#include "middleware/directory/encode.h"
#include "middleware/wire/parse.h"
#include "transport/fanout/peering_packet.h"

namespace fanfare::wire {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kDomain = 0x0d0c0b0a;
constexpr uint64_t kChannel = 0x1817161514131211;
constexpr uint64_t kStream = 0x2827262524232221;
constexpr uint64_t kNode = 0x3837363534333231;
constexpr uint64_t kSubscriber = 0x4847464544434241;

std::string golden(const std::string& name) {
  std::ifstream file{"tests/compat/wire/version_1.txt"};
  std::string line;
  while (std::getline(file, line) && line != "# " + name) {
  }
  std::string packet;
  while (std::getline(file, line) && !line.empty()) {
    std::istringstream digits{line.substr(line.find(' '))};
    for (unsigned byte = 0; digits >> std::hex >> byte;) packet += static_cast<char>(byte);
  }
  return packet;
}

Bytes bytes_of(const std::string& packet) { return std::as_bytes(std::span{packet}); }

template <typename... Struct>
std::string image(const Struct&... values) {
  return (std::string{reinterpret_cast<const char*>(&values), sizeof values} + ...);
}

void expect_control(const std::string& name, Type type, const std::string& body) {
  const std::string packet = golden(name);
  const ControlHeader header{.prefix = {.type = type, .domain = kDomain},
                             .length = static_cast<uint16_t>(sizeof header + body.size()),
                             .pid = 4242,
                             .node = kNode};
  EXPECT_EQ(image(header) + body, packet) << name;
  ControlPacket parsed;
  ASSERT_EQ(parse_control(bytes_of(packet), kDomain, parsed), Verdict::kSound) << name;
  EXPECT_EQ(parsed.body.size(), body.size()) << name;
}

void expect_data(const std::string& name, uint8_t flags, uint32_t number, Position position, const std::string& bytes) {
  const std::string packet = golden(name);
  const DataHeader header{.prefix = {.type = Type::kData, .flags = flags, .domain = kDomain},
                          .length = static_cast<uint16_t>(sizeof header + bytes.size()),
                          .number = number,
                          .channel = kChannel,
                          .stream = kStream,
                          .position = position};
  EXPECT_EQ(image(header) + bytes, packet) << name;
  DataPacket parsed;
  ASSERT_TRUE(parse_data(bytes_of(packet), data_signature(kDomain), parsed)) << name;
  EXPECT_EQ(parsed.range().end, position + bytes.size()) << name;
}

std::string padded(std::string text) {
  text.resize(align8(text.size()));
  return text;
}

StatusMessage status(uint32_t window, uint16_t flags) {
  return {.stream = kStream,
          .subscriber = kSubscriber,
          .consumed = 4096,
          .received = 4168,
          .number = 7,
          .window = window,
          .timestamp = 1001,
          .round_trip_microseconds = 25,
          .naks = 3,
          .flags = flags};
}

NodeReport announced_node() {
  NodeReport node{.name = "feed",
                  .host = "nyc1",
                  .pid = 4242,
                  .groups = 256,
                  .qkey = 0x01234567,
                  .config_hash = 0xc0ffee,
                  .memory_bytes = 65'536,
                  .memory_limit = uint64_t{1} << 32};
  node.counters[Counter::kMismatches] = 1;
  node.rails = {{.name = "verbs:mlx5_0/1",
                 .transport = TransportKind::kVerbs,
                 .packet_size = 1472,
                 .up = true,
                 .silent_peers = 2,
                 .receive_queue_capacity = 4096,
                 .receive_queue_low_water = 4000,
                 .longest_pause = 1500ns}};
  node.rails[0].counters[Counter::kPacketsSent] = 300;
  const FollowerReport follower{.subscriber = kSubscriber,
                                .node = 77,
                                .lag_bytes = 72,
                                .naks = 3,
                                .evicted = true,
                                .lost_messages = true,
                                .local = true};
  node.channels = {
      {.name = "md.eq.*#5",
       .channel_count = 8,
       .group_index = 12,
       .type = "Quote",
       .streams = {{.stream = kStream, .buffer_bytes = 65'536, .buffer_used_bytes = 72, .followers = {follower}}},
       .subscribers = 2,
       .observers = 1,
       .rail_counters = std::vector<CounterValues>(2)}};
  node.channels[0].counters[Counter::kMessagesPublished] = 10;
  node.channels[0].rail_counters[1][Counter::kNaksReceived] = 3;
  return node;
}

TEST(WireVersion1, DataAndRecords) {
  const RecordHeader plain{.length = 21, .payload_offset = 16, .sequence = 9};
  const RecordHeader full{
      .length = 42, .payload_offset = 40, .topic_length = 10, .flags = RecordHeader::kTimestamped, .sequence = 10};
  expect_data("data", DataHeader::kStartsRecord, 7, 4096,
              image(plain) + padded("hello") + image(full, uint64_t{1'700'000'000'123'456'789}) + padded("md.eq.AAPL") +
                  padded("hi"));
  expect_data("repair", DataHeader::kRepair | DataHeader::kUnicast, 1001, 5120, "rest of a record");
}

TEST(WireVersion1, ControlPackets) {
  expect_control("heartbeat", Type::kHeartbeat,
                 image(Heartbeat{.channel = kChannel,
                                 .stream = kStream,
                                 .origin = {.position = 8, .sequence = 1},
                                 .oldest = {1024, 4},
                                 .head = {4168, 11},
                                 .newest = 4120,
                                 .sent = 4096,
                                 .age_nanoseconds = 250'000'000,
                                 .number = 7,
                                 .echo = 1001,
                                 .flags = Heartbeat::kClosed | Heartbeat::kAnswer | Heartbeat::kSharedMemory,
                                 .capacity_log2 = 16}));
  expect_control("status", Type::kStatus, image(status(64, StatusMessage::kWantsAnswer | StatusMessage::kNeedsData)));
  expect_control("nak", Type::kNak,
                 image(Nak{.stream = kStream, .number = 7, .timestamp = 1001}, Range{.begin = 1024, .end = 2048},
                       Range{3072, 4096}));
  expect_control("leave", Type::kLeave, image(status(0, StatusMessage::kSawClose)));
  expect_control("leave_ack", Type::kLeaveAck, image(LeaveAck{.stream = kStream, .subscriber = kSubscriber}));
  expect_control("roll_call", Type::kRollCall, image(kChannel, kChannel + 1));
}

TEST(WireVersion1, FlagsKeepTheirBits) {
  const auto expect_successive_bits = [](std::initializer_list<unsigned> flags) {
    unsigned bit = 1;
    for (const unsigned flag : flags) EXPECT_EQ(flag, std::exchange(bit, bit * 2));
  };
  expect_successive_bits({DataHeader::kStartsRecord, DataHeader::kRepair, DataHeader::kUnicast});
  expect_successive_bits({RecordHeader::kTimestamped, RecordHeader::kPadding});
  expect_successive_bits({StatusMessage::kWantsAnswer, StatusMessage::kJoining, StatusMessage::kLost,
                          StatusMessage::kNeedsData, StatusMessage::kSawClose});
  expect_successive_bits({Heartbeat::kClosed, Heartbeat::kWantsStatus, Heartbeat::kAnswer, Heartbeat::kBestEffort,
                          Heartbeat::kExpired, Heartbeat::kStandby, Heartbeat::kPatient, Heartbeat::kGone,
                          Heartbeat::kSharedMemory});
}

TEST(WireVersion1, Peering) {
  const std::string packet = golden("peering");
  const fanout::PeeringPacket written{{.flags = fanout::PeeringHeader::kWantsReply,
                                       .domain = kDomain,
                                       .session = 0x1817161514131211,
                                       .addressee = 0x2827262524232221,
                                       .token = 0x3837363534333231,
                                       .echo = 0x4847464544434241,
                                       .version = 5,
                                       .acknowledged = 4},
                                      {1, 4}};
  EXPECT_EQ(image(written).substr(0, written.bytes().size()), packet);
  ASSERT_TRUE(fanout::PeeringPacket::is_one(bytes_of(packet)));
  const fanout::GroupBits groups = fanout::PeeringPacket::read(bytes_of(packet)).groups;
  for (size_t group = 0; group < fanout::kGroupIndices; ++group)
    EXPECT_EQ(fanout::has_bit(groups, group), group == 0 || group == 10) << group;
}

// Reading the part and writing it again shows that the reader, too, loses nothing.
TEST(WireVersion1, Directory) {
  const auto write = [](const directory::PartHeader& header, const NodeReport& node) {
    directory::PartWriter writer;
    writer.add_node(node, 1);
    writer.add_rail(1, node.rails.at(0), std::vector<uint64_t>{77});
    writer.add_channel(node.channels.at(0));
    writer.add_entry("md.eq.*", 8);
    writer.add_pattern("md.**");
    return directory::encode(header) + writer.parts().at(0);
  };
  expect_control("directory", Type::kDirectory,
                 write({.uptime = 2500ms, .round = 3, .rail = 1, .rail_count = 2, .packet_size = 1472, .query = 4},
                       announced_node()));

  const std::string body = golden("directory").substr(sizeof(ControlHeader));
  const directory::Part part = directory::decode_part(body).value();
  NodeReport read = part.node.value().report;
  read.rails = {part.rails.at(0).report};
  read.channels = {{.name = std::string{part.channels.at(0).name}, .rail_counters = std::vector<CounterValues>(2)}};
  directory::decode_channel(part.channels[0].encoded, read.channels[0]);
  EXPECT_EQ(write(part.header, read), body);
}

}  // namespace
}  // namespace fanfare::wire
