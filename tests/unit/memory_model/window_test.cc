// The real window and its real reader, while rails go round the ring and round the queue of skips.
#include <gtest/gtest.h>

#include "tests/unit/memory_model/records.h"

#include "middleware/delivery/window_source.h"
#include "middleware/ring/window.h"
#include "tests/unit/memory_model/expectations.h"

namespace fanfare {
namespace {

using memory_model::expect_every_mutant_to_fail;
using memory_model::expect_no_failure;
using memory_model::Races;
using memory_model::require;
using memory_model::scenario;
using memory_model::spin;
using memory_model::Thread;

constexpr uint64_t kCapacity = 128;  // Three records.

// The first rail carries the stream, loses one record and falls silent. The second takes over where it stopped.
class Failover : public memory_model::Scenario {
 public:
  Failover() {
    recv_stream_.consumed.set(kOrigin.position);
    for (int rail = 0; rail < 2; ++rail) {
      recv_stream_.rail_windows.push_back(
          std::make_unique<RailWindow>(RingMemory{kCapacity, Races::kFail}, kOrigin.position, WindowStart::kStarted));
    }
    feed_.emplace(recv_stream_);
  }

  std::vector<Thread> threads() override {
    return {{"rail", [this] { receive(*recv_stream_.rail_windows[0], 0, kHandOver); }},
            {"rail", [this] { take_over(*recv_stream_.rail_windows[1]); }},
            {"subscriber", [this] { read(); }}};
  }

 private:
  static constexpr Sequence kLost = 2;
  static constexpr Sequence kHandOver = 6;
  static constexpr Sequence kRecords = 8;

  void receive(RailWindow& rail_window, Sequence first, Sequence end) {
    for (Sequence sequence = first; sequence < end; ++sequence) {
      const Position position = mark_of(sequence).position;
      const Mark after = mark_of(sequence + 1);
      if (sequence == kLost) {
        require(rail_window.window.publish({.from = position, .to = after, .cause = LossCause::kNetwork}),
                "a skip fits");
        continue;
      }
      while (after.position > recv_stream_.consumed.get() + kCapacity) spin();
      write_record(rail_window.window.at(position), sequence);
      rail_window.window.publish(position, after.position);
    }
    rail_window.vanished.set(true);
  }

  void take_over(RailWindow& rail_window) {
    while (recv_stream_.frontier() < mark_of(kHandOver).position) spin();
    require(rail_window.window.publish({.from = kOrigin.position, .to = {mark_of(kHandOver).position, 0}}),
            "a skip fits");
    receive(rail_window, kHandOver, kRecords);
  }

  void read() {
    Mark next = kOrigin;
    for (;;) {
      if (memory_model::choose(16) == 0) {
        if (const std::optional<Mark> newest = feed_->newest(next.position)) next = move_on(next, *newest);
      }
      const ReadResult step = feed_->next(next.position);
      if (step.kind == ReadResult::Kind::kVanished) break;
      if (step.kind == ReadResult::Kind::kRecords) {
        for (const Position start = next.position; next.position - start < step.records.size();) {
          next = read_record(step.records.data() + (next.position - start), next);
        }
      } else if (step.kind == ReadResult::Kind::kLoss) {
        require(next.sequence == kLost && step.to.sequence == kLost + 1, "only the lost record is reported");
        next = move_on(next, step.to);
      } else {
        spin();
      }
      feed_->consumed().set(next.position);
    }
    require(next.sequence == kRecords, "a stream vanishes only after its last record");
  }

  RecvStream recv_stream_;
  std::optional<WindowSource> feed_;
};

// The queue of skips starts full, so each new one takes the place of one that has just been read.
class FullSkipQueue : public memory_model::Scenario {
 public:
  FullSkipQueue() {
    while (window_.publish(loss_of(queued_))) ++queued_;
    memory_model::track_object(&window_, sizeof window_);
  }

  std::vector<Thread> threads() override {
    return {{"rail", [this] { lose(); }}, {"subscriber", [this] { read(); }}};
  }

 private:
  static constexpr Sequence kMore = 2;

  static Skip loss_of(Sequence sequence) {
    return {.from = mark_of(sequence).position, .to = mark_of(sequence + 1), .cause = LossCause::kNetwork};
  }

  void lose() {
    for (Sequence sequence = queued_; sequence < queued_ + kMore; ++sequence) {
      while (!window_.publish(loss_of(sequence))) spin();
    }
  }

  void read() {
    for (const Sequence first : {Sequence{0}, queued_}) {
      for (Sequence sequence = first; sequence < first + kMore; ++sequence) read_loss_of(sequence);
    }
  }

  void read_loss_of(Sequence sequence) {
    const Position position = mark_of(sequence).position;
    const Skip* queued = nullptr;
    while ((queued = window_.skip_after(position)) == nullptr) spin();
    Skip skip;
    std::memcpy(&skip, queued, sizeof skip);
    require(skip.from == position && skip.to.sequence == sequence + 1, "the skip is the one for this position");
  }

  Window window_{RingMemory{kCapacity, Races::kFail}, kOrigin.position};
  Sequence queued_ = 0;
};

TEST(Window, ShowsEachRecordAndLossInItsPlaceThroughAFailover) { expect_no_failure(scenario<Failover>()); }

TEST(Window, ReusesTheRoomOfASkipOnlyAfterItIsRead) { expect_no_failure(scenario<FullSkipQueue>()); }

TEST(Window, FailsWithAnyOrderWeakenedForRecords) { expect_every_mutant_to_fail({scenario<Failover>()}, 4); }

TEST(Window, FailsWithAnyOrderWeakenedForSkips) { expect_every_mutant_to_fail({scenario<FullSkipQueue>()}, 4); }

}  // namespace
}  // namespace fanfare
