// The rings and the small structures under the protocol. The simulator tests the protocol itself.
#include <gtest/gtest.h>

#include <random>
#include <set>
#include <thread>

#include "middleware/delivery/window_feed.h"
#include "middleware/rail/timer_queue.h"
#include "middleware/reliability/assembler.h"
#include "middleware/reliability/expiry.h"
#include "middleware/ring/log.h"
#include "middleware/sync/ready_set.h"

namespace fanfare {
namespace {

using wire::RecordHeader;

constexpr uint64_t kCapacity = 64 << 10;
constexpr Mark kOrigin{(uint64_t{1} << 32) - 4096, 7};
constexpr Instant kNow{1h};

RingMemory ring() { return RingMemory::create(kCapacity, {}, false); }

// Every byte after the header is the low byte of the sequence.
void write_record(std::byte* to, uint32_t length, Sequence sequence) {
  std::memset(to, static_cast<uint8_t>(sequence), length);
  wire::store(to, RecordHeader{.length = length, .payload_offset = sizeof(RecordHeader), .sequence = sequence});
}

bool append(Log& log, uint32_t length) {
  if (!log.has_room(wire::align8(length))) return false;
  write_record(log.next_record(), length, log.next_sequence());
  log.advance(wire::align8(length));
  log.add_checkpoints();
  log.publish();
  return true;
}

TEST(RingMemory, IsContiguousAcrossItsEnd) {
  const RingMemory memory = ring();
  std::memcpy(memory.at(kCapacity - 3), "wrapped", 8);
  EXPECT_STREQ(reinterpret_cast<const char*>(memory.at(kCapacity)), "pped");
}

TEST(Log, IsReusedOnlyAsFarAsEveryRailHasReleased) {
  Log log{ring(), kOrigin, 2};
  size_t records = 0;
  while (append(log, 1024)) ++records;
  EXPECT_EQ(records, 64U);
  log.release(0, kOrigin.position + 4096);
  EXPECT_FALSE(append(log, 1024));
  log.release(1, kOrigin.position + 1024);
  EXPECT_TRUE(append(log, 1024));
  EXPECT_FALSE(append(log, 1024));
  EXPECT_EQ(log.tip().head.sequence, kOrigin.sequence + 65);
  EXPECT_EQ(log.tip().newest, kOrigin.position + kCapacity);
}

TEST(Log, MakesRoomForTheLargestRecordButNeverPastTheHold) {
  Log log{ring(), kOrigin, 1};
  while (append(log, 1000)) {
  }
  EXPECT_FALSE(log.make_room(kOrigin.position + 5500));
  EXPECT_EQ(log.retained(), kOrigin.position + 5000);
  EXPECT_TRUE(log.make_room(log.head()));
  EXPECT_EQ(log.mark_at(log.retained()).sequence, kOrigin.sequence + (log.retained() - kOrigin.position) / 1000);
  log.release(0, log.retained());
  EXPECT_TRUE(append(log, wire::max_record(kCapacity)));
}

TEST(Log, CarriesRecordsOfEverySizeBetweenThreads) {
  constexpr Sequence kCount = 20'000;
  Log log{ring(), kOrigin, 1};
  std::thread publisher{[&] {
    std::mt19937 random{1};
    for (Sequence count = 0; count < kCount; ++count) {
      const auto length = static_cast<uint32_t>(17 + random() % (count % 100 == 0 ? kCapacity / 4 : 100));
      while (!append(log, length)) std::this_thread::yield();
    }
  }};
  Sequence wrong = 0;
  for (Mark next = kOrigin; next.sequence < kOrigin.sequence + kCount; std::this_thread::yield()) {
    for (const Position head = log.head(); next.position < head; ++next.sequence) {
      const RecordHeader record = log.record_at(next.position);
      const auto last_byte = static_cast<uint8_t>(log.at(next.position)[record.length - 1]);
      wrong += record.sequence != next.sequence || last_byte != static_cast<uint8_t>(next.sequence);
      next.position += record.footprint();
    }
    log.make_room(next.position);
    log.release(0, log.retained());
  }
  publisher.join();
  EXPECT_EQ(wrong, 0U);
}

// A stream of 1,000-byte records, two rails' windows, and a subscriber's view of them.
class Windows : public ::testing::Test {
 protected:
  static constexpr uint32_t kRecord = 1000;

  Windows() {
    for (size_t i = 0; i < stream_.size() / kRecord; ++i)
      write_record(&stream_[i * kRecord], kRecord, kOrigin.sequence + i);
    inflow_.start = kOrigin;
    inflow_.bell = &sleeper_.bell();
    inflow_.consumed.set(kOrigin.position);
    for (int rail = 0; rail < 2; ++rail) inflow_.lanes.push_back(std::make_unique<Lane>(ring(), kOrigin.position));
    for (auto& lane : inflow_.lanes) rails_.emplace_back(inflow_, *lane, counters_);
    feed_.emplace(inflow_);
  }

  bool arrive(size_t rail, size_t begin, size_t end) {
    const uint8_t flags = begin % kRecord == 0 ? wire::DataHeader::kStartsRecord : 0;
    const auto length = static_cast<uint16_t>(sizeof(wire::DataHeader) + end - begin);
    std::vector<std::byte> packet(length);
    wire::store(packet.data(),
                wire::DataHeader{.prefix = {.flags = flags}, .length = length, .position = kOrigin.position + begin});
    std::memcpy(&packet[sizeof(wire::DataHeader)], &stream_[begin], end - begin);
    return rails_[rail].add(wire::DataPacket{packet.data()}, kNow);
  }

  // Reads all that there is, checks it, and returns how far that got.
  size_t read() {
    for (Step step; (step = feed_->next(kOrigin.position + read_)).kind == Step::Kind::kRecords;) {
      EXPECT_EQ(std::memcmp(step.records.data(), &stream_[read_], step.records.size()), 0);
      read_ += step.records.size();
      inflow_.consumed.set(kOrigin.position + read_);
    }
    return read_;
  }

  std::vector<std::byte> stream_ = std::vector<std::byte>(100 * kRecord);
  Sleeper sleeper_;
  Counters counters_;
  Inflow inflow_;
  std::vector<Assembler> rails_;
  std::optional<WindowFeed> feed_;
  size_t read_ = 0;
};

TEST_F(Windows, ShowOnlyWholeRecordsWhateverOrderTheirBytesCameIn) {
  EXPECT_TRUE(arrive(0, 1500, 3000));
  EXPECT_TRUE(arrive(0, 0, 700));
  EXPECT_EQ(read(), 0U);
  EXPECT_TRUE(arrive(0, 600, 1200));
  EXPECT_EQ(read(), 1000U);
  EXPECT_FALSE(arrive(0, 0, 1200));
  EXPECT_TRUE(arrive(0, 1200, 1500));
  EXPECT_EQ(read(), 3000U);
  EXPECT_EQ(counters_.get(Counter::kDuplicates), 1U);
}

TEST_F(Windows, CoverEachOthersGapsEvenForASubscriberThatReadsLate) {
  for (size_t record = 0; record < 40; ++record) arrive(record % 2, record * kRecord, (record + 1) * kRecord);
  EXPECT_EQ(read(), 40 * kRecord);
}

TEST_F(Windows, NeverOverwriteWhatIsUnread) {
  for (size_t record = 0; record < 70; ++record) arrive(0, record * kRecord, (record + 1) * kRecord);
  EXPECT_EQ(counters_.get(Counter::kWindowDrops), 5U);
  EXPECT_EQ(read(), 65 * kRecord);
  arrive(0, 65 * kRecord, 70 * kRecord);
  EXPECT_EQ(read(), 70 * kRecord);
}

TEST_F(Windows, ReportALossInItsPlace) {
  arrive(0, 0, 1500);
  arrive(0, 3000, 4000);
  ASSERT_TRUE(rails_[0].give_up(rails_[0].resume_point(), LossCause::kExpired, kNow));
  EXPECT_EQ(read(), 1000U);
  const Step loss = feed_->next(kOrigin.position + 1000);
  EXPECT_EQ(loss.kind, Step::Kind::kLoss);
  EXPECT_EQ(loss.cause, LossCause::kExpired);
  EXPECT_EQ(loss.to.sequence, kOrigin.sequence + 3);
  read_ = loss.to.position - kOrigin.position;
  EXPECT_EQ(read(), 4000U);
}

TEST_F(Windows, AskAgainForAnImpossibleRecord) {
  wire::store(&stream_[1000], uint32_t{3});
  arrive(0, 0, 1000);
  arrive(0, 1000, 3000);
  EXPECT_EQ(read(), 1000U);
  EXPECT_EQ(counters_.get(Counter::kMalformedRecords), 1U);
  wire::store(&stream_[1000], kRecord);
  arrive(0, 1000, 3000);
  EXPECT_EQ(read(), 3000U);
}

TEST(Parse, TakesPaddingButNotALengthBeyondTheDatagram) {
  std::array<std::byte, 100> datagram{};
  wire::DataHeader header{.prefix = {.type = wire::Type::kData, .domain = 5}, .length = 64};
  wire::DataPacket data;
  wire::ControlPacket control;
  wire::store(datagram.data(), header);
  ASSERT_TRUE(wire::parse_data(datagram, wire::data_signature(5), data));
  EXPECT_EQ(data.bytes().size(), 24U);
  EXPECT_FALSE(wire::parse_data(datagram, wire::data_signature(6), data));
  EXPECT_EQ(wire::parse_control(datagram, 6, control), wire::Verdict::kOtherDomain);

  header.length = 101;
  wire::store(datagram.data(), header);
  EXPECT_FALSE(wire::parse_data(datagram, wire::data_signature(5), data));
  EXPECT_EQ(wire::parse_control(datagram, 5, control), wire::Verdict::kMalformed);
  datagram[1] = std::byte{2};
  EXPECT_EQ(wire::parse_control(datagram, 5, control), wire::Verdict::kUnknownVersion);
}

TEST(Expiry, IsNeverEarlyAndAtMostAThirtySecondLate) {
  Expiry expiry{32ms, 0};
  for (int64_t tick = 1; tick <= 1000; ++tick) {
    const auto expired = static_cast<int64_t>(expiry.advance(tick, kNow + tick * 100us));
    EXPECT_LE(expired, std::max<int64_t>(tick - 320, 0));
    EXPECT_GE(expired, tick - 331);
  }
}

TEST(TimerQueue, PopsInOrderOfTheEarliestDeadlineGiven) {
  std::mt19937 random{1};
  std::vector<Timer> timers(200);
  TimerQueue<Timer> queue{timers.size()};
  for (int i = 0; i < 2000; ++i) {
    Timer& timer = timers[random() % timers.size()];
    if (i % 5 == 0) {
      queue.cancel(timer);
    } else {
      queue.wake_by(timer, kNow + random() % 1000 * 1us);
    }
  }
  std::multiset<Instant> expected;
  for (const Timer& timer : timers) expected.insert(timer.due);
  for (auto due = expected.begin(); *due != kEndOfTime; ++due) {
    EXPECT_EQ(queue.next(), *due);
    EXPECT_EQ(queue.pop(*due - 1ns), nullptr);
    EXPECT_NE(queue.pop(*due), nullptr);
  }
  EXPECT_EQ(queue.next(), kEndOfTime);
}

TEST(ReadySet, MissesNothingThatOtherThreadsAdd) {
  ReadySet ready;
  const auto add_from = [&](size_t first) {
    for (size_t slot = first; slot < limits::kStreams; slot += 2) ready.add(slot);
  };
  std::thread even{add_from, 0};
  std::thread odd{add_from, 1};
  std::multiset<size_t> taken;
  const auto take = [&] { ready.take([&](size_t slot) { taken.insert(slot); }); };
  while (taken.size() < limits::kStreams / 2) take();
  even.join();
  odd.join();
  take();
  EXPECT_EQ(taken.size(), limits::kStreams);
  EXPECT_EQ(std::set(taken.begin(), taken.end()).size(), limits::kStreams);
  EXPECT_TRUE(ready.empty());
}

}  // namespace
}  // namespace fanfare
