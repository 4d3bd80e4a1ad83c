// The real log and its real same-host reader, while the publisher goes round the ring.
#include <gtest/gtest.h>

#include "tests/unit/memory_model/records.h"

#include "middleware/local/log_source.h"
#include "middleware/ring/log.h"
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

constexpr uint64_t kCapacity = 256;
constexpr Sequence kRecordsAtStart = 6;  // The ring holds seven.
constexpr Sequence kRecords = 12;

class PublishedLog : public memory_model::Scenario {
 protected:
  PublishedLog(Races races, size_t rails) : ring_(kCapacity, races), log_(ring_, kOrigin, rails) {
    while (log_.next_sequence() < kRecordsAtStart) append();
  }

  void publish() {
    while (log_.next_sequence() < kRecords) append();
    log_.close();
  }

  RingMemory ring_;
  Log log_;

 private:
  void append() {
    const Sequence sequence = log_.next_sequence();
    while (!log_.has_room(footprint_of(sequence))) spin();
    std::byte* record = log_.next_record();
    log_.advance(footprint_of(sequence));
    write_record(record, sequence);
    log_.add_checkpoints();
    log_.publish();
  }
};

// Two rails send every record, describe the newest and repair the oldest. The first also decides what is retained.
class RailsRead : public PublishedLog {
 public:
  RailsRead() : PublishedLog(Races::kFail, 2) {}

  std::vector<Thread> threads() override {
    return {{"publisher", [this] { publish(); }}, {"rail", [this] { send(0); }}, {"rail", [this] { send(1); }}};
  }

 private:
  void send(size_t rail) {
    Mark sent = kOrigin;
    for (bool closed = false; !closed; spin()) {
      closed = log_.closed();
      const Position head = log_.head();
      while (sent.position < head) sent = read_record(log_.at(sent.position), sent);

      const Log::Tip tip = log_.tip();
      require(tip.head.position >= head, "the tip is never behind the head");
      require(tip.head.position == mark_of(tip.head.sequence).position, "the tip is a true mark");
      if (rail == 0) log_.make_room(sent.position);
      const Mark oldest = log_.mark_at(log_.retained());
      require(oldest.position == mark_of(oldest.sequence).position, "the oldest record is a true mark");
      log_.release(rail, std::min(oldest.position, sent.position));
    }
    require(sent.sequence == kRecords, "a closed log shows all its records");
  }
};

enum class Publisher { kWaits, kLaps };

// A reader that the publisher waits for reads in place, so a race is a failure. Any other copies, races by design, and
// must then discard all that was overwritten.
class SameHostReader : public PublishedLog {
 public:
  explicit SameHostReader(Publisher publisher)
      : PublishedLog(publisher == Publisher::kWaits ? Races::kFail : Races::kReadEitherValue, 1),
        waits_(publisher == Publisher::kWaits),
        feed_(ring_, waits_, {}, progress_, presence_) {
    feed_.consumed().set(kOrigin.position);
  }

  std::vector<Thread> threads() override {
    return {{"publisher", [this] { publish(); }}, {"rail", [this] { reclaim(); }}, {"subscriber", [this] { read(); }}};
  }

 private:
  void reclaim() {
    for (; !log_.closed(); spin()) {
      log_.make_room(waits_ ? progress_.consumed.get() : log_.head());
      log_.release(0, log_.retained());
    }
  }

  void read() {
    Mark next = kOrigin;
    for (;;) {
      if (memory_model::choose(8) == 0) {
        if (const std::optional<Mark> newest = feed_.newest(next.position)) next = move_on(next, *newest);
      }
      const ReadResult step = feed_.next(next.position);
      if (step.kind == ReadResult::Kind::kEnded) break;
      require(step.kind != ReadResult::Kind::kVanished, "a sound log is never taken for a corrupt one");
      if (step.kind == ReadResult::Kind::kRecords) {
        next = read_record(step.records.data(), next);
      } else if (step.kind == ReadResult::Kind::kLoss) {
        require(!waits_, "a reader that is waited for loses nothing");
        next = move_on(next, step.to);
      } else {
        spin();
      }
      feed_.consumed().set(next.position);
    }
    require(next.sequence == kRecords, "the end comes after the last record");
  }

  bool waits_;
  LocalProgress progress_;
  Shared<Presence> presence_{Presence::kAlive};
  LogSource feed_;
};

TEST(Log, IsNeverOverwrittenUnderARail) { expect_no_failure(scenario<RailsRead>()); }

TEST(Log, IsNeverOverwrittenUnderAReaderThatIsWaitedFor) {
  expect_no_failure(scenario<SameHostReader>(Publisher::kWaits));
}

TEST(Log, GivesALappedReaderOnlyIntactRecordsAndTrueLosses) {
  expect_no_failure(scenario<SameHostReader>(Publisher::kLaps));
}

TEST(Log, FailsWithAnyOrderWeakened) {
  expect_every_mutant_to_fail(
      {scenario<RailsRead>(), scenario<SameHostReader>(Publisher::kWaits), scenario<SameHostReader>(Publisher::kLaps)},
      8);
}

}  // namespace
}  // namespace fanfare
