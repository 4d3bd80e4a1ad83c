// The parts of timeliness at their limits.
#include <gtest/gtest.h>

#include <thread>

#include "middleware/timeliness/arrival_log.h"
#include "middleware/timeliness/birth_estimate.h"
#include "middleware/timeliness/deadlines.h"
#include "middleware/timeliness/promise.h"
#include "middleware/timeliness/repair_log.h"
#include "middleware/wire/fields.h"

namespace fanfare {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart{1000s};

TEST(Promise, KeepsThreeHeartbeatsInsideAnyStatedTime) {
  EXPECT_FALSE(Promise::of({}).beats());
  for (const Duration time : std::initializer_list<Duration>{1ms, 5ms, 786'432ns * 2, 4s, 24h}) {
    const Promise sent = Promise::of({.suspect_after = time});
    EXPECT_EQ(Promise::read(sent.interval_log2, false).silence(time), time);
  }
  EXPECT_EQ(Promise::read(255, false).silence(5ms), 2250ms);
}

TEST(ArrivalLog, IsNeverEarlyAndCoversALongStall) {
  ArrivalLog log{64};
  for (int i = 1; i <= 1000; ++i) log.add(8 * i, 0, kStart + i * 40ms);
  for (int i = 1; i <= 850; ++i) {
    const Duration error = log.find(8 * i - 1) - (kStart + i * 40ms);
    EXPECT_GE(error, 0ms);
    EXPECT_LE(error, i <= 32 ? 0ms : i * 40ms / 7);
  }
}

TEST(ArrivalLog, AndRepairLogAnswerRightlyWhileTheirEntriesAreReused) {
  constexpr Position kEnd = 50'000;
  ArrivalLog arrivals{16};
  RepairLog repairs;
  Shared<Position> written;
  Shared<Position> consumed;
  const std::jthread rail{[&] {
    for (Position position = 0; position < kEnd; ++position) {
      while (position - consumed.get() >= 8) std::this_thread::yield();
      if (position % 2 == 0) repairs.add({position, position + 1}, consumed.get());
      arrivals.add(position + 1, consumed.get(), kStart + position * 1ns);
      written.set(position + 1);
    }
  }};
  size_t wrong = 0;
  for (Position position = 0; position < kEnd; consumed.set(++position)) {
    while (written.get() <= position) std::this_thread::yield();
    wrong += arrivals.find(position) != kStart + position * 1ns ||
             repairs.overlaps({position, position + 1}) != (position % 2 == 0);
  }
  EXPECT_EQ(wrong, 0U);
}

TEST(RepairLog, ForgetsNoRepairWhenItIsFull) {
  RepairLog log;
  for (Position i = 0; i < 2 * RepairLog::kCapacity; ++i) log.add({100 * i, 100 * i + 10}, 0);
  for (Position i = 0; i < 2 * RepairLog::kCapacity; ++i) EXPECT_TRUE(log.overlaps({100 * i + 9, 100 * i + 20}));
  EXPECT_FALSE(log.overlaps({10, 100}));
}

TEST(BirthEstimate, FollowsAClockThatRunsFastOrSlow) {
  for (const int parts_per_million : {-500, 500}) {
    BirthEstimate estimate;
    estimate.heard_by.set(kStart);
    BirthSampler sampler{estimate};
    Instant now = kStart;
    Duration age{};
    for (int beat = 0; beat < 7200; ++beat) {
      now += 500ms;
      age += 500ms + 500ns * parts_per_million;
      const Duration queued = beat % 2 == 0 ? 20ms : 0ms;
      sampler.on_heartbeat(age, now, now + queued);
      sampler.on_timer(now + queued + 1ns);
    }
    EXPECT_LT(std::chrono::abs(now - estimate.get() - age), 1us);
  }
}

TEST(Fields, AreFoundPastUnknownOnesAndNeverOutsideTheirBytes) {
  wire::FieldWriter writer;
  writer.add(wire::Field{200}, 1);
  writer.add(wire::Field::kOriginTime, 2);
  EXPECT_EQ(writer.bytes().size(), 24U);
  EXPECT_EQ(wire::find_field(writer.bytes(), wire::Field::kOriginTime), 2U);
  EXPECT_EQ(wire::find_field(writer.bytes(), wire::Field::kDropped), std::nullopt);
  for (size_t size = 0; size < 20; ++size) {
    const std::vector<std::byte> cut{writer.bytes().begin(), writer.bytes().begin() + static_cast<ptrdiff_t>(size)};
    EXPECT_EQ(wire::find_field(cut, wire::Field::kOriginTime), std::nullopt);
  }
  const std::vector<std::byte> overlong(16, std::byte{255});
  EXPECT_EQ(wire::find_field(overlong, wire::Field::kOriginTime), std::nullopt);
}

TEST(Deadlines, SayOnceThatATopicPastTheLimitCannotBeWatched) {
  const TopicConfig settings{.deadline = 1s};
  Deadlines deadlines{2};
  deadlines.prepare();
  std::vector<std::string> told;
  const auto on_event = [&](const Event& event) {
    told.push_back(std::string{event.channel} + (event.text.empty() ? "" : " refused"));
  };
  for (const char* topic : {"a", "b", "c", "d"})
    deadlines.on_message(topic, settings, kStart, Deadlines::OnEvent::to(on_event));
  EXPECT_LE(deadlines.due(), kStart);
  deadlines.report_missed(kStart, Deadlines::OnEvent::to(on_event));
  deadlines.retain([](std::string_view topic) { return topic != "a"; });
  deadlines.arm("e", settings, kStart + 1ms);
  deadlines.report_missed(kStart + 2s, Deadlines::OnEvent::to(on_event));
  EXPECT_EQ(told, (std::vector<std::string>{"c refused", "b", "e"}));
  EXPECT_EQ(deadlines.missed_now(), 2U);
  EXPECT_EQ(deadlines.longest_missed(), "b");
}

}  // namespace
}  // namespace fanfare
