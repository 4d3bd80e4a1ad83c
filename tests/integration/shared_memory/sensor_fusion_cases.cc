#include <poll.h>
#include <sys/epoll.h>

#include <atomic>
#include <future>

#include "tests/integration/shared_memory/bus.h"
#include "transport/descriptor.h"

namespace fanfare::test {
namespace {

using SensorFusion = EitherPath;
INSTANTIATE_TEST_SUITE_P(Paths, SensorFusion, default_path_first(), path_name);

constexpr const char* kSmallBuffers = "topics: {'**': {buffer: 256KiB}}";

TEST_P(SensorFusion, JumpingToTheNewestFrameSaysHowManyWerePassed) {
  Node sensors{config(kSmallBuffers)};
  Node fusion{config(kSmallBuffers)};
  Listener frames{fusion.subscriber("camera")};
  Publisher camera = sensors.publisher("camera");
  ASSERT_TRUE(frames.await_events(EventKind::kStreamStarted));
  EXPECT_EQ(frames.subscriber.jump_to_newest(), 0U);
  for (const char shade : {'1', '2', '3', '4', '5'}) ASSERT_EQ(camera.publish(std::string(20'000, shade)), Status::kOk);

  size_t passed = 0;
  ASSERT_TRUE(eventually([&] { return (passed += frames.subscriber.jump_to_newest()) >= 4; }));
  EXPECT_EQ(frames.subscriber.jump_to_newest(), 0U);
  ASSERT_TRUE(frames.await_messages(1));
  EXPECT_EQ(passed, 4U);
  EXPECT_EQ(frames.texts, Texts{std::string(20'000, '5')});
  const std::vector<Listener::Told> losses = frames.told(EventKind::kLoss);
  ASSERT_EQ(losses.size(), 1U);
  EXPECT_EQ(losses[0].event.cause, LossCause::kPassedOver);
  EXPECT_EQ(losses[0].event.sequence, 1U);
  EXPECT_EQ(losses[0].event.count, 4U);
  EXPECT_TRUE(camera.close(kPatience).ok()) << "passing over is the subscriber's choice, and no failure";
}

TEST_P(SensorFusion, ALateStarterGetsTheCalibration) {
  Node sensors{config(kSmallBuffers)};
  Publisher calibration = sensors.publisher("calibration");
  ASSERT_EQ(calibration.publish("factory"), Status::kOk);
  ASSERT_EQ(calibration.publish("field"), Status::kOk);
  std::this_thread::sleep_for(300ms);  // Past the stream's start, when everything is sent in any case.

  Node fusion{config(kSmallBuffers)};
  Listener last{fusion.subscriber("calibration", {.from = From::kLast})};
  Listener wildcard{fusion.subscriber("*", {.from = From::kLast})};
  Listener oldest{fusion.subscriber("calibration", {.from = From::kOldest})};
  Listener live{fusion.subscriber("calibration")};
  ASSERT_TRUE(last.await_messages(1) && wildcard.await_messages(1) && oldest.await_messages(2));
  ASSERT_TRUE(live.await_events(EventKind::kStreamStarted));
  EXPECT_EQ(last.texts, Texts{"field"});
  EXPECT_EQ(wildcard.texts, Texts{"field"});
  EXPECT_EQ(oldest.texts, (Texts{"factory", "field"}));
  EXPECT_EQ(live.told(EventKind::kStreamStarted)[0].event.sequence, 3U);
}

TEST_P(SensorFusion, WaitTimesOutWhenIdleAndTheDescriptorIsReadableOnlyForWork) {
  Node sensors{config(kSmallBuffers)};
  Node fusion{config(kSmallBuffers)};
  Listener samples{fusion.subscriber("imu")};
  Publisher imu = sensors.publisher("imu");
  ASSERT_TRUE(samples.await_events(EventKind::kStreamStarted));

  const auto before = std::chrono::steady_clock::now();
  EXPECT_FALSE(samples.subscriber.wait(20ms));
  EXPECT_GE(std::chrono::steady_clock::now() - before, 20ms);

  pollfd descriptor{.fd = samples.subscriber.descriptor(), .events = POLLIN, .revents = 0};
  ASSERT_TRUE(eventually([&] { return samples.subscriber.arm() && ::poll(&descriptor, 1, 20) == 0; }));
  ASSERT_EQ(imu.publish("sample"), Status::kOk);
  EXPECT_EQ(::poll(&descriptor, 1, kPatience / 1ms), 1);
  EXPECT_TRUE(samples.subscriber.wait(kPatience));
  EXPECT_FALSE(samples.subscriber.arm());
  samples.poll();
  EXPECT_EQ(samples.texts, Texts{"sample"});
  EXPECT_TRUE(samples.subscriber.arm());
}

// One end of a rally. Only one message is ever in flight, so a missed wake-up stops the rally for good. Spinning for a
// random while first lets the other end's message come at any point of falling asleep. One
// return in 32 waits until the other end has begun to, so that a machine of any speed gives enough such races.
uint64_t rally(Subscriber& in, Publisher& out, uint64_t returns, const std::function<bool()>& sleep,
               std::atomic<bool>& sleeping, const std::atomic<bool>& other_sleeping) {
  std::minstd_rand random{std::random_device{}()};
  uint64_t sleeps = 0;
  for (uint64_t returned = 0; returned < returns; ++returned) {
    for (auto spins = random() % 16; in.poll([](const Message&) {}, 1) == 0;) {
      if (spins > 0) {
        --spins;
        continue;
      }
      ++sleeps;
      sleeping = true;
      sleeping.notify_one();
      if (!sleep()) {
        ADD_FAILURE() << "a wake-up was missed after " << returned << " messages";
        return sleeps;
      }
    }
    sleeping = false;
    if (returned % 32 == 0 && returned + 1 < returns) other_sleeping.wait(false);
    EXPECT_EQ(out.publish("", kPatience), Status::kOk);
  }
  return sleeps;
}

TEST_P(SensorFusion, SendsThatRaceWithFallingAsleepMissNoWakeUp) {
  const uint64_t sends = shares_memory() ? 1'000'000 : 10'000;  // Over UDP each wakes three threads in turn.
  Node left{config(kSmallBuffers)};
  Node right{config(kSmallBuffers)};
  Subscriber pings = right.subscriber("ping");
  Subscriber pongs = left.subscriber("pong");
  Publisher ping = left.publisher("ping");
  Publisher pong = right.publisher("pong");
  const Descriptor poller{::epoll_create1(EPOLL_CLOEXEC)};
  epoll_event event{.events = EPOLLIN, .data = {}};
  ASSERT_EQ(::epoll_ctl(poller.get(), EPOLL_CTL_ADD, pongs.descriptor(), &event), 0);

  const auto by_epoll = [&] { return !pongs.arm() || ::epoll_wait(poller.get(), &event, 1, kPatience / 1ms) != 0; };
  // `wait` looks once more at its timeout, so only the clock shows that nothing woke it.
  const auto by_wait = [&] {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    return pings.wait(kPatience) && std::chrono::steady_clock::now() < deadline;
  };
  ASSERT_EQ(ping.publish("serve"), Status::kOk);
  std::atomic<bool> left_sleeping{false};
  std::atomic<bool> right_sleeping{false};
  std::future<uint64_t> waits = std::async(
      std::launch::async, [&] { return rally(pings, pong, sends / 2, by_wait, right_sleeping, left_sleeping); });
  EXPECT_GT(rally(pongs, ping, sends / 2, by_epoll, left_sleeping, right_sleeping), sends / 100);
  EXPECT_GT(waits.get(), sends / 100);
  EXPECT_EQ(left.counter("messages_delivered") + right.counter("messages_delivered"), sends);
}

}  // namespace
}  // namespace fanfare::test
