// Runs under callgrind, and labels the calls that instructions.py counts. Its argument is `plain` or `direct`.
#include <fanfare/fanfare.h>
#include <valgrind/callgrind.h>

#include <array>
#include <random>

#include "middleware/node/node_access.h"
#include "middleware/node/runtime.h"
#include "tests/support/mlx5_stand_in/fabric.h"
#include "transport/open.h"

namespace fanfare::testing {
namespace {

constexpr size_t kLoneMessages = 15;
constexpr size_t kBurst = 512;
constexpr size_t kBursts = 7;

// A publisher and a subscriber on two adapters. The calling thread drives both, and the cards too.
class Hosts {
 public:
  // Returns once the stream has carried a message and is past its start. From then on no timer fires, however slowly
  // the program runs. The clock is still read, at its usual cost.
  explicit Hosts(bool direct)
      : publishing_(open(direct)),
        subscribing_(open(direct)),
        subscriber_(subscribing_.subscriber("t")),
        publisher_(publishing_.publisher("t")) {
    while (publisher_.subscriber_count() == 0) settle();
    publish(kBurst);
    for (const Instant started = Clock::now() + 2 * timing::kStart; delivered_ < kBurst || Clock::now() < started;) {
      settle();
    }
    fabric_.pause(true);
    time_stopped_at_.store(Clock::now());
    settle();
  }

  Hosts(const Hosts&) = delete;
  Hosts& operator=(const Hosts&) = delete;
  ~Hosts() {
    time_stopped_at_.store(kEndOfTime);
    fabric_.pause(false);
    publisher_.close(std::chrono::seconds{0});
  }

  void measure_lone_message() {
    CALLGRIND_ZERO_STATS;
    const Status status = publisher_.publish(message_);
    CALLGRIND_DUMP_STATS_AT("lone publish");
    fabric_.step();
    CALLGRIND_ZERO_STATS;
    const size_t delivered = subscriber_.poll([](const Message&) {});
    CALLGRIND_DUMP_STATS_AT("lone poll");
    intact_ &= status == Status::kOk && delivered == 1;
    settle();
  }

  // What the subscriber puts off until its next pass counts too.
  void measure_burst() {
    CALLGRIND_ZERO_STATS;
    publish(kBurst);
    CALLGRIND_DUMP_STATS_AT("backlog, sending");
    fabric_.step();
    CALLGRIND_ZERO_STATS;
    size_t delivered = 0;
    for (size_t polls = 0; delivered < kBurst && polls < kBurst; ++polls) {
      delivered += subscriber_.poll([](const Message&) {});
    }
    tick();
    subscriber_.poll([](const Message&) {});
    CALLGRIND_DUMP_STATS_AT("backlog, receiving");
    intact_ &= delivered == kBurst;
    settle();
  }

  // Whether each measured call did the work that it is counted for.
  bool intact() const { return intact_ && fabric_.violations().empty(); }

 private:
  Node open(bool direct) {
    Config config{.domain = domain_,
                  .rails = {fabric_.add_adapter().rail()},
                  .threading = Threading::kCaller,
                  .shared_memory = false};
    config.rails[0].mlx5_direct = direct;
    const Environment environment{.now = [this] { return std::min(Clock::now(), time_stopped_at_.load()); }};
    return detail::NodeAccess::wrap(
        std::make_shared<detail::Runtime>(config, LogHandler{}, open_transport, environment));
  }

  void publish(size_t count) {
    for (size_t i = 1; i <= count; ++i) {
      intact_ &= publisher_.publish(message_, i < count ? Send::kMore : Send::kNow) == Status::kOk;
    }
  }

  void tick() {
    const Instant stopped_at = time_stopped_at_.load();
    if (stopped_at != kEndOfTime) time_stopped_at_.store(stopped_at + Duration{1});
  }

  // Both sides poll while nothing is published, as a spinning program does between messages.
  void settle() {
    for (int round = 0; round < 2; ++round) {
      tick();
      fabric_.step();
      publishing_.poll();
      delivered_ += subscriber_.poll([](const Message&) {});
    }
  }

  std::string domain_ = "speed-" + std::to_string(std::random_device{}());
  std::atomic<Instant> time_stopped_at_{kEndOfTime};
  stand_in::Fabric fabric_;
  Node publishing_;
  Node subscribing_;
  Subscriber subscriber_;
  Publisher publisher_;
  std::array<std::byte, 64> message_{};
  size_t delivered_ = 0;
  bool intact_ = true;
};

bool measure(bool direct) {
  Hosts hosts{direct};
  CALLGRIND_START_INSTRUMENTATION;
  for (size_t i = 0; i < kLoneMessages; ++i) hosts.measure_lone_message();
  for (size_t i = 0; i < kBursts; ++i) hosts.measure_burst();
  CALLGRIND_STOP_INSTRUMENTATION;
  return hosts.intact();
}

}  // namespace
}  // namespace fanfare::testing

int main(int argc, char** argv) {
  return fanfare::testing::measure(argc > 1 && argv[1] == std::string_view{"direct"}) ? 0 : 1;
}
