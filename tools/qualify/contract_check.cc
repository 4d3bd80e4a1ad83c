#include "tools/qualify/contract_check.h"

#include <thread>

#include "tools/qualify/trial_config.h"

namespace fanfare::qualify {
namespace {

using namespace std::chrono_literals;
using Samples = std::vector<Sample>;

constexpr uint32_t kBucket = kFirstSampleBucket;
constexpr std::optional<uint32_t> kUnicast;
constexpr int kAttempts = 10;

class Checker {
 public:
  explicit Checker(Session& session)
      : session_(session),
        full_(session.packet_size()),
        burst_(std::clamp<size_t>(session.capacity_there() / 2, 1, Transport::kMaxSendBurst)) {}

  std::vector<CheckResult> run() {
    open_paths();
    check("multicast_sizes", "multicast of every size arrives intact", [&] { every_size(kBucket); });
    check("unicast_sizes", "unicast of every size arrives intact", [&] { every_size(kUnicast); });
    check("bursts", "the datagrams of a burst keep their boundaries", [&] { bursts(); });
    check("mixed_bursts", "one burst reaches several groups and a peer", [&] { mixed_bursts(); });
    check("loopback", "a member receives its own datagrams", [&] { loopback(); });
    check("membership", "a group is received only by a receiving member", [&] { membership(); });
    check("wake_up", "multicast and unicast wake a sleeping receiver", [&] { wake_up(); });
    check("receive_capacity", "the receive queue holds what it states", [&] { receive_capacity(); });
    return results_;
  }

 private:
  enum class Manner { kOneByOne, kAsABurst };

  void check(std::string_view name, std::string_view claim, const std::function<void()>& body) {
    result_ = {name, claim};
    body();
    results_.push_back(result_);
  }

  // A new path may lose its first datagrams, so these do not count.
  void open_paths() {
    Samples first{{kUnicast}};
    for (uint32_t bucket = kFirstSampleBucket; bucket < kBuckets; ++bucket) {
      session_.join_here(bucket, Membership::kSend);
      session_.join_there(bucket, Membership::kReceive);
      first.push_back({bucket});
    }
    expect_arrival(first, Manner::kOneByOne);
  }

  void every_size(std::optional<uint32_t> bucket) {
    for (uint32_t size = Sample::kSmallest; size <= full_ && result_.passed;) {
      Samples samples;
      while (samples.size() < burst_ && size <= full_) samples.push_back({bucket, size++});
      expect_arrival(samples, Manner::kOneByOne);
    }
  }

  // Shapes that take different paths through segmentation offload and through inline sends.
  void bursts() {
    const std::vector<std::function<uint32_t(uint32_t)>> shapes{
        [&](uint32_t) { return full_; },
        [&](uint32_t i) { return full_ - i % 7 * 9; },
        [&](uint32_t i) { return i % 5 == 4 ? 30 : full_; },
        [&](uint32_t i) { return Sample::kSmallest + i * 7; },
        [&](uint32_t i) { return full_ - i * 7; },
    };
    for (const std::optional<uint32_t> bucket : {std::optional{kBucket}, kUnicast}) {
      for (const auto& size_of : shapes) {
        Samples samples;
        for (uint32_t i = 0; i < burst_; ++i) samples.push_back({bucket, size_of(i)});
        if (result_.passed) expect_arrival(samples, Manner::kAsABurst);
      }
    }
  }

  void mixed_bursts() {
    Samples samples;
    for (uint32_t i = 0; i < burst_; ++i) {
      const uint32_t bucket = kFirstSampleBucket + i / 2 % (kBuckets - kFirstSampleBucket + 1);
      samples.push_back({bucket < kBuckets ? std::optional{bucket} : kUnicast, 200});
    }
    expect_arrival(samples, Manner::kAsABurst);
  }

  // Nodes on one port reach each other the same way.
  void loopback() {
    session_.join_here(kLoopbackBucket, Membership::kReceive);
    expect_arrival({{kLoopbackBucket}, {kLoopbackBucket, full_}}, Manner::kOneByOne, &Checker::tally_here);
    session_.join_here(kLoopbackBucket, Membership::kNone);
  }

  void membership() {
    for (const Membership deaf : {Membership::kNone, Membership::kSend}) {
      session_.join_there(kBucket, deaf);
      if (result_.passed && !stops_arriving(kBucket)) result_.passed = false;
      session_.join_there(kBucket, Membership::kReceive);
      expect_arrival({{kBucket}}, Manner::kOneByOne);
    }
  }

  // It may take a moment: without multicast it is the sender that must hear of the change. Three samples must stay
  // away, so that a loss does not pass for it, and one to another group follows them to show that they had their time.
  bool stops_arriving(uint32_t bucket) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const Samples samples{{bucket}, {bucket}, {bucket}, {bucket + 1}};
      if (send_until(samples, Manner::kOneByOne, 0b1000, &Checker::tally_there).seen == 0b1000) return true;
      if (!result_.passed) break;
      session_.wait(20ms * (attempt + 1));
    }
    return false;
  }

  // A receiver that is busy elsewhere finds a sample without having slept, so one wake-up in many tries is enough.
  void wake_up() {
    for (const std::optional<uint32_t> bucket : {std::optional{kBucket}, kUnicast}) {
      Tally tally;
      session_.begin_round();
      for (int attempt = 0; attempt < 5 * kAttempts && tally.woke == 0; ++attempt) {
        session_.wait(4ms);
        send({{bucket}}, Manner::kOneByOne);
        session_.wait(15ms);
        tally = session_.tally_there();
      }
      record(tally, tally.woke > 0);
    }
  }

  // Flow control relies on it. A tenth may be missing, which allows for the network's own loss.
  void receive_capacity() {
    constexpr uint32_t kMostSamples = 16'384;
    const uint32_t capacity = std::min(session_.capacity_there(), kMostSamples);
    Duration hold = 200ms;
    for (int attempt = 0; attempt < 4; ++attempt) {
      session_.begin_round();
      const Instant start = Clock::now();
      session_.hold_there(hold);
      for (uint32_t sent = 0; sent < capacity; sent += 16) {
        send(Samples(std::min(capacity - sent, 16U), {kBucket, full_}), Manner::kAsABurst);
        std::this_thread::sleep_for(100us);  // So that a slower port on the way need not queue them all.
      }
      const Duration took = Clock::now() - start;
      session_.wait(hold - took);
      const Tally tally = drained_tally(capacity);
      const bool held = took < hold && tally.arrived >= capacity - capacity / 10;
      record(tally, held || attempt < 3);
      if (held) return;
      hold = std::clamp<Duration>(3 * took, hold, 5s);
    }
  }

  // A request can overtake the samples that wait in another queue.
  Tally drained_tally(uint32_t expected) {
    Tally tally = session_.tally_there();
    for (uint32_t before = UINT32_MAX; tally.arrived < expected && tally.arrived != before;) {
      before = tally.arrived;
      session_.wait(20ms);
      tally = session_.tally_there();
    }
    return tally;
  }

  Tally tally_here() { return session_.tally_here(); }
  Tally tally_there() { return session_.tally_there(); }

  void expect_arrival(const Samples& samples, Manner manner, Tally (Checker::*tally)() = &Checker::tally_there) {
    send_until(samples, manner, UINT64_MAX >> (64 - samples.size()), tally);
  }

  // Fails the check unless the samples whose bits are in `wanted` arrive. It gives up after about 2 s.
  Tally send_until(const Samples& samples, Manner manner, uint64_t wanted, Tally (Checker::*read_tally)()) {
    session_.begin_round();
    Tally tally;
    const auto is_settled = [&] {
      tally = (this->*read_tally)();
      return (tally.seen & wanted) == wanted || tally.damaged > 0;
    };
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      send(samples, manner);
      if (is_settled()) break;
      session_.wait(std::min<Duration>(5ms * (1 << attempt), 500ms));
      if (is_settled()) break;
    }
    record(tally, (tally.seen & wanted) == wanted);
    return tally;
  }

  void send(const Samples& samples, Manner manner) {
    result_.sent += samples.size();
    if (manner == Manner::kAsABurst) return session_.send(samples);
    for (size_t i = 0; i < samples.size(); ++i) session_.send({&samples[i], 1}, i);
  }

  void record(const Tally& tally, bool as_expected) {
    result_.arrived += tally.arrived;
    result_.damaged += tally.damaged;
    if (!as_expected || tally.damaged > 0) result_.passed = false;
  }

  Session& session_;
  const uint32_t full_;
  const size_t burst_;
  CheckResult result_;  // Of the check that is running.
  std::vector<CheckResult> results_;
};

}  // namespace

std::vector<CheckResult> check_contract(Session& session) {
  std::vector<CheckResult> results;
  session.take_turns([&] { results = Checker{session}.run(); });
  return results;
}

}  // namespace fanfare::qualify
