#include <poll.h>

#include <atomic>
#include <fstream>
#include <sstream>
#include <utility>

#include "tests/integration/shared_memory/bus.h"
#include "tools/examples/example.h"

namespace fanfare::test {
namespace {

class SharedMemory : public Bus {
 protected:
  Config with(const std::string& settings) const {
    return config("topics: {frames: {buffer: 64KiB, " + settings + "}}");
  }

  Status publish_next(Publisher& publisher, std::chrono::nanoseconds timeout, size_t size = 4096) {
    Loan loan = publisher.loan(size, timeout);
    if (!loan) return loan.status();
    example::fill(loan.bytes(), "frames", ++published);
    return loan.publish();
  }

  // Laps the ring many times from inside a handler, and then accounts for every message.
  void expect_message_survives_lapping(const Config& both, const SubscriberOptions& options = {}) {
    Node sensors{both};
    Node fusion{both};
    Listener frames{fusion.subscriber("frames", options)};
    Publisher camera = sensors.publisher("frames");
    ASSERT_EQ(publish_next(camera, kPatience), Status::kOk);
    const auto lap = [&](const Message& message) {
      while (published < 200) ASSERT_EQ(publish_next(camera, kPatience), Status::kOk);
      EXPECT_EQ(example::verify(message.bytes(), "frames"), 1U);
    };
    ASSERT_TRUE(eventually([&] { return frames.subscriber.poll(lap, 1) == 1; }));
    ASSERT_EQ(fusion.counter("local_streams"), 1U);

    ASSERT_TRUE(frames.poll_until([&] { return !frames.sequences.empty() && frames.sequences.back() == 200; }));
    const std::vector<Listener::Told> losses = frames.told(EventKind::kLoss);
    ASSERT_FALSE(losses.empty());
    EXPECT_EQ(losses[0].event.sequence, 2U);
    EXPECT_EQ(losses[0].event.cause, LossCause::kSlowSubscriber);
    EXPECT_EQ(1 + fusion.counter("lost_slow_subscriber") + frames.texts.size(), 200U);
  }

  uint64_t published = 0;
};

// The line of /proc/self/maps that holds an address.
std::string mapping_of(const void* pointer) {
  std::ifstream maps{"/proc/self/maps"};
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::istringstream{line} >> std::hex >> begin >> dash >> end;
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    if (begin <= address && address < end) return line;
  }
  return "";
}

TEST_F(SharedMemory, ASixMegabyteFrameIsReadInPlaceThroughAReadOnlyMapping) {
  const Config both = config("topics: {frames: {buffer: 32MiB, evict_after: never}}");
  Node sensors{both};
  Node fusion{both};
  Subscriber frames = fusion.subscriber("frames");
  Publisher camera = sensors.publisher("frames");
  Loan loan = camera.loan(6'000'000);
  const std::span<std::byte> written = loan.bytes();
  example::fill(written, "frames", 1);
  ASSERT_EQ(loan.publish(), Status::kOk);

  const auto inspect = [&](const Message& message) {
    EXPECT_EQ(message.bytes().size(), written.size());
    EXPECT_EQ(example::verify(message.bytes(), "frames"), 1U);
    const std::string mapping = mapping_of(message.bytes().data());
    EXPECT_NE(mapping.find(" r--s "), std::string::npos) << mapping;
    EXPECT_NE(mapping.find("memfd:fanfare"), std::string::npos) << mapping;
  };
  EXPECT_TRUE(eventually([&] { return frames.poll(inspect) == 1; }));
}

TEST_F(SharedMemory, AMessageThatIsReadInPlaceHoldsThePublisherBack) {
  Node sensors{with("evict_after: never")};
  Node fusion{with("evict_after: never")};
  Subscriber frames = fusion.subscriber("frames");
  Publisher camera = sensors.publisher("frames");
  ASSERT_EQ(publish_next(camera, kPatience), Status::kOk);
  const auto press = [&](const Message& message) {
    while (published < 200 && publish_next(camera, 400ms) == Status::kOk) {
    }
    EXPECT_EQ(published, 15U);
    EXPECT_EQ(example::verify(message.bytes(), "frames"), 1U);
  };
  ASSERT_TRUE(eventually([&] { return frames.poll(press, 1) == 1; }));
  EXPECT_EQ(frames.poll([](const Message&) {}), 14U);
  EXPECT_EQ(publish_next(camera, kPatience), Status::kOk);
}

TEST_F(SharedMemory, ASkippedReaderKeepsItsMessage) { expect_message_survives_lapping(with("slow_subscriber: skip")); }
TEST_F(SharedMemory, AnEvictedReaderKeepsItsMessage) { expect_message_survives_lapping(with("evict_after: 1s")); }

TEST_F(SharedMemory, ABestEffortReaderKeepsItsMessage) {
  expect_message_survives_lapping(with("delivery: best_effort"));
}

TEST_F(SharedMemory, AnObserverKeepsItsMessage) {
  expect_message_survives_lapping(with("evict_after: never"), {.observe = true});
}

TEST_F(SharedMemory, AReaderThatRacesWithBeingLappedSeesNoTornMessage) {
  Config both = with("slow_subscriber: skip");
  both.threading = Threading::kCaller;  // The publisher then reclaims for itself, and laps without a pause.
  Node sensors{both};
  Node fusion{with("slow_subscriber: skip")};
  Subscriber frames = fusion.subscriber("frames");
  Publisher camera = sensors.publisher("frames");
  std::atomic<bool> enough{false};
  std::thread writer{[&] {
    while (!enough) EXPECT_EQ(publish_next(camera, kPatience, 8 * (2 + published * 997 % 2000)), Status::kOk);
    camera.close(kPatience);
  }};

  uint64_t next = 1;
  uint64_t laps = 0;
  bool ended = false;
  const auto on_message = [&](const Message& message) {
    EXPECT_EQ(message.sequence(), next++);
    EXPECT_NO_THROW(EXPECT_EQ(example::verify(message.bytes(), "frames"), message.sequence()));
  };
  const auto on_event = [&](const Event& event) {
    ended |= event.kind == EventKind::kStreamEnded;
    if (event.kind != EventKind::kLoss) return;
    EXPECT_EQ(event.sequence, std::exchange(next, next + event.count));
    ++laps;
  };
  while (!ended && !HasFailure() && frames.wait(kPatience)) {
    frames.poll(on_message, on_event);
    enough = laps >= 100 && next > 100'000;
  }
  enough = true;
  writer.join();
  EXPECT_EQ(next, published + 1);
}

TEST_F(SharedMemory, ASubscriberThatCannotMapTheLogUsesTheRails) {
  Config apart = with("");
  apart.shared_memory_directory = "/tmp";  // The publisher's socket is not there.
  Node sensors{with("")};
  Node fusion{apart};
  Listener frames{fusion.subscriber("frames")};
  Publisher camera = sensors.publisher("frames");
  ASSERT_EQ(camera.publish("frame"), Status::kOk);
  ASSERT_TRUE(frames.await_messages(1));
  EXPECT_EQ(fusion.counter("local_streams"), 0U);
}

TEST_F(SharedMemory, SubscribersBeyondTheReaderSlotsUseTheRailsAndSlotsAreReused) {
  Node sensors{with("")};
  Node fusion{with("")};
  Publisher camera = sensors.publisher("frames");
  for (uint64_t sitting = 1; sitting <= 2; ++sitting) {
    std::vector<Listener> listeners;
    listeners.reserve(66);
    for (int i = 0; i < 66; ++i) listeners.push_back({fusion.subscriber("frames")});
    for (Listener& listener : listeners) {
      ASSERT_TRUE(listener.await_events(EventKind::kStreamStarted));
      ASSERT_TRUE(listener.subscriber.arm());
    }
    EXPECT_EQ(fusion.counter("local_streams"), 64 * sitting);
    ASSERT_EQ(camera.publish("frame"), Status::kOk);
    for (Listener& listener : listeners) {
      pollfd descriptor{.fd = listener.subscriber.descriptor(), .events = POLLIN, .revents = 0};
      ASSERT_EQ(::poll(&descriptor, 1, kPatience / 1ms), 1);
      ASSERT_TRUE(listener.await_messages(1));
      EXPECT_EQ(listener.texts, Texts{"frame"});
    }
  }
}

}  // namespace
}  // namespace fanfare::test
