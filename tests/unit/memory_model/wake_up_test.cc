// The real sleeper, waker and ready set. No sleep here times out, so a lost wake-up is a deadlock.
#include <gtest/gtest.h>

#include "tests/unit/memory_model/records.h"

#include "middleware/sync/ready_set.h"
#include "middleware/sync/sleep.h"
#include "tests/unit/memory_model/expectations.h"

namespace fanfare {
namespace {

using namespace std::chrono_literals;
using memory_model::expect_every_mutant_to_fail;
using memory_model::expect_no_failure;
using memory_model::require;
using memory_model::scenario;
using memory_model::Thread;

constexpr auto kRelaxed = std::memory_order_relaxed;

// Records from one producer to the sleeper.
class Work {
 public:
  void produce() {
    write_record(ring_.at(mark_of(produced_).position), produced_);
    head_.set(mark_of(++produced_).position);
  }

  bool is_waiting() const { return head_.get() > consumed_.position; }
  Sequence consumed() const { return consumed_.sequence; }

  void consume() {
    while (is_waiting()) consumed_ = read_record(ring_.at(consumed_.position), consumed_);
  }

 private:
  RingMemory ring_{128, memory_model::Races::kFail};
  Shared<Position> head_{kOrigin.position};
  Sequence produced_ = 0;
  Mark consumed_ = kOrigin;
};

// The steps that every thread takes to sleep: a subscriber in `wait`, a rail and the control thread.
void sleep_unless(Sleeper& sleeper, const std::function<bool()>& has_work) {
  sleeper.announce_sleep();
  std::array descriptors{readable(sleeper.descriptor())};
  if (!has_work()) sleep_on(descriptors, 1s);
  sleeper.end_sleep();
}

enum class Before { kHasSlept, kHasOnlySpun };

// Two producers share a waker. Until a subscriber first sleeps, they skip their fence.
class TwoProducers : public memory_model::Scenario {
 public:
  explicit TwoProducers(Before before) : sleeper_(before == Before::kHasOnlySpun ? &sleeps_ : nullptr) {}

  std::vector<Thread> threads() override {
    return {{"producer", [this] { produce(work_[0]); }},
            {"producer", [this] { produce(work_[1]); }},
            {"sleeper", [this] { consume(); }}};
  }

 private:
  static constexpr Sequence kEach = 2;

  void produce(Work& work) {
    for (Sequence count = 0; count < kEach; ++count) {
      work.produce();
      sleeper_.waker().wake();
    }
  }

  void consume() {
    while (work_[0].consumed() + work_[1].consumed() < 2 * kEach) {
      sleep_unless(sleeper_, [this] { return work_[0].is_waiting() || work_[1].is_waiting(); });
      for (Work& work : work_) work.consume();
    }
  }

  SleepCount sleeps_{0};
  Sleeper sleeper_;
  std::array<Work, 2> work_;
};

// A reader slot passes to a new subscriber while a publisher is waking the last one, whose count the new one repeats.
class ReusedWaker : public memory_model::Scenario {
 public:
  ReusedWaker() { sleeps_.store(kAwake + 1, kRelaxed); }

  std::vector<Thread> threads() override {
    return {{"producer", [this] { sleeper_.waker().wake(); }}, {"producer", [this] { produce(); }}, {"sleeper", [this] {
                                                                                                       take_over();
                                                                                                     }}};
  }

 private:
  static constexpr uint64_t kAwake = 2;

  void produce() {
    work_.produce();
    sleeper_.waker().wake();
  }

  void take_over() {
    sleeps_.store(kAwake, kRelaxed);
    sleeper_.waker().forget();
    while (!work_.is_waiting()) sleep_unless(sleeper_, [this] { return work_.is_waiting(); });
  }

  SleepCount sleeps_{kAwake};
  Sleeper sleeper_{&sleeps_};
  Work work_;
};

// Two streams share a word of the ready set, so the rail may find one by the other's summary bit. Nothing but the set
// orders their records.
class TwoReadyStreams : public memory_model::Scenario {
 public:
  std::vector<Thread> threads() override {
    return {{"producer", [this] { add(0); }}, {"producer", [this] { add(1); }}, {"sleeper", [this] { take(); }}};
  }

 private:
  void add(size_t slot) {
    write_record(ring_.at(mark_of(slot).position), slot);
    ready_.add(slot);
    sleeper_.waker().wake();
  }

  void take() {
    for (size_t taken = 0; taken < 2;) {
      sleep_unless(sleeper_, [this] { return !ready_.empty(); });
      ready_.take([&](size_t slot) {
        read_record(ring_.at(mark_of(slot).position), mark_of(slot));
        ++taken;
      });
    }
  }

  RingMemory ring_{128, memory_model::Races::kFail};
  ReadySet ready_;
  Sleeper sleeper_;
};

// A stream is lost if the rail takes its summary bit and then finds its word empty. Relacy cannot show that, because an
// exchange always gets the newest value. So a flag stands in for the word: it is set before the word, and read between
// the summary and the word, during the visit to a stream in an earlier word.
class SummaryBeforeWord : public memory_model::Scenario {
 public:
  SummaryBeforeWord() { ready_.add(kEarlier); }

  std::vector<Thread> threads() override {
    return {{"producer", [this] { add(); }}, {"sleeper", [this] { take(); }}};
  }

 private:
  static constexpr size_t kEarlier = 0;
  static constexpr size_t kLater = 64;

  void add() {
    flag_.store(true, kRelaxed);
    ready_.add(kLater);
  }

  void take() {
    bool flag_seen = false;
    ready_.take([&](size_t slot) {
      if (slot == kEarlier) flag_seen = flag_.load(kRelaxed);
      if (slot == kLater) require(flag_seen, "a summary bit shows all that came before it");
    });
  }

  ReadySet ready_;
  std::atomic<bool> flag_{false};
};

// A rail stops polling an idle log, and the publisher looks for that without a fence. This is a model of the steps in
// node/log_appender.h and rail/send_side.cc, which need a whole node and a clock. Its bit is relaxed, so weaker than
// theirs.
class RailParks : public memory_model::Scenario {
 public:
  std::vector<Thread> threads() override {
    return {{"producer", [this] { publish(); }}, {"sleeper", [this] { run_rail(); }}};
  }

 private:
  static constexpr Sequence kRecords = 3;

  enum class Watch { kPolled, kAnnounced, kParking, kParked };

  void publish() {
    for (Sequence count = 0; count < kRecords; ++count) {
      log_.produce();
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (parked_.load(kRelaxed) == 0 || parked_.exchange(0, kRelaxed) == 0) continue;
      ready_.add(0);
      sleeper_.waker().wake();
    }
  }

  void run_rail() {
    while (log_.consumed() < kRecords) {
      if (watch_ == Watch::kParked) sleep_unless(sleeper_, [this] { return !ready_.empty(); });
      bool runnable = watch_ != Watch::kParked && poll_log();
      if (!ready_.empty()) ready_.take([&](size_t) { runnable = true; });
      if (!runnable) continue;
      log_.consume();
      if (watch_ != Watch::kPolled && parked_.load(kRelaxed) == 0) watch_ = Watch::kPolled;
    }
  }

  // Returns whether there is news.
  bool poll_log() {
    if (log_.is_waiting()) {
      watch_ = Watch::kPolled;
      return true;
    }
    if (watch_ == Watch::kPolled) {
      parked_.fetch_or(1, kRelaxed);
      watch_ = Watch::kAnnounced;
    } else if (watch_ == Watch::kAnnounced) {
      std::this_thread::sleep_for(10us);
      watch_ = Watch::kParking;
    } else {
      watch_ = Watch::kParked;
    }
    return false;
  }

  Work log_;
  std::atomic<uint64_t> parked_{0};
  ReadySet ready_;
  Sleeper sleeper_;
  Watch watch_ = Watch::kPolled;
};

TEST(WakeUp, IsNeverLost) { expect_no_failure(scenario<TwoProducers>(Before::kHasSlept)); }

TEST(WakeUp, IsNotLostAtASubscribersFirstSleep) { expect_no_failure(scenario<TwoProducers>(Before::kHasOnlySpun)); }

TEST(WakeUp, IsNotLostWhenAReaderSlotIsReused) { expect_no_failure(scenario<ReusedWaker>()); }

TEST(WakeUp, BringsARailEveryReadyStream) {
  expect_no_failure(scenario<TwoReadyStreams>());
  expect_no_failure(scenario<SummaryBeforeWord>());
}

TEST(WakeUp, ReachesARailThatIsParking) { expect_no_failure(scenario<RailParks>()); }

TEST(WakeUp, FailsWithAnyOrderWeakened) {
  expect_every_mutant_to_fail(
      {scenario<TwoProducers>(Before::kHasSlept), scenario<TwoProducers>(Before::kHasOnlySpun), scenario<ReusedWaker>(),
       scenario<TwoReadyStreams>(), scenario<SummaryBeforeWord>(), scenario<RailParks>()},
      20);
}

}  // namespace
}  // namespace fanfare
