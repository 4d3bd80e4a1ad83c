// A publisher and a subscriber on the verbs double, both driven by the calling thread.
#pragma once

#include <fanfare/fanfare.h>

#include <array>
#include <random>

#include "middleware/node/node_access.h"
#include "middleware/node/runtime.h"
#include "tests/support/verbs_double/fabric.h"
#include "transport/open.h"

namespace fanfare::testing {

class Pair {
 public:
  static constexpr size_t kMessageBytes = 64;

  // Returns once the stream has carried a message and is past its start.
  explicit Pair(bool shared_memory)
      : publishing_(open(shared_memory)),
        subscribing_(open(shared_memory)),
        subscriber(subscribing_.subscriber("t")),
        publisher(publishing_.publisher("t")) {
    const Instant started = Clock::now() + 2 * timing::kStart;
    for (bool carried = false; !carried || Clock::now() < started; subscriber.wait(1ms)) {
      publishing_.poll();
      if (!carried && publisher.subscriber_count() > 0) carried = exchange(1);
    }
  }

  Pair(const Pair&) = delete;
  Pair& operator=(const Pair&) = delete;
  ~Pair() {
    time_stopped_at_.store(kEndOfTime);
    publisher.close(0s);
  }

  // From now on no timer fires, however slowly the program runs. The clock is still read, at its usual cost.
  void stop_time() { time_stopped_at_.store(Clock::now()); }

  // Lets what was put off until the next pass happen.
  void tick() {
    time_stopped_at_.store(time_stopped_at_.load() + 1ns);
    subscriber.poll([](const Message&) {});
  }

  // Publishes a burst and polls until it has all arrived.
  bool exchange(size_t count) {
    for (size_t i = 1; i <= count; ++i) {
      if (publisher.publish(message, i < count ? Send::kMore : Send::kNow) != Status::kOk) return false;
    }
    for (size_t delivered = 0; delivered < count; publishing_.poll())
      delivered += subscriber.poll([](const Message&) {});
    return true;
  }

  uint64_t local_streams() const { return subscribing_.counter("local_streams"); }

 private:
  Node open(bool shared_memory) {
    const Config config{.domain = domain_,
                        .rails = {fabric_.add_hca().rail()},
                        .threading = Threading::kCaller,
                        .shared_memory = shared_memory};
    const Environment environment{.now = [this] { return std::min(Clock::now(), time_stopped_at_.load()); }};
    return detail::NodeAccess::wrap(
        std::make_shared<detail::Runtime>(config, LogHandler{}, open_transport, environment));
  }

  std::string domain_ = "speed-" + std::to_string(std::random_device{}());
  std::atomic<Instant> time_stopped_at_{kEndOfTime};
  fake::Fabric fabric_;
  Node publishing_;
  Node subscribing_;

 public:
  Subscriber subscriber;
  Publisher publisher;
  std::array<std::byte, kMessageBytes> message{};
};

}  // namespace fanfare::testing
