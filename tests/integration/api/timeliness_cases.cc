// What needs real threads and descriptors: wake-ups, interruptions, and subscribing without a wait.
#include <poll.h>

#include <csignal>
#include <future>

#include "middleware/node/node_access.h"
#include "middleware/node/runtime.h"
#include "tests/integration/api/support.h"
#include "transport/open.h"

namespace fanfare::test {
namespace {

class Timeliness : public testing::TestWithParam<Path> {};

INSTANTIATE_TEST_SUITE_P(Api, Timeliness, one_rail(), name_of);

// Each returns false if a sleep ran into the test's patience.
bool sleep_in_wait(Subscriber& subscriber) { return subscriber.wait(kPatience); }
bool sleep_on_descriptor(Subscriber& subscriber) {
  pollfd descriptor{.fd = subscriber.descriptor(), .events = POLLIN, .revents = 0};
  return !subscriber.arm() || ::poll(&descriptor, 1, kPatience / 1ms) == 1;
}

[[nodiscard]] bool sleeps_until(Listener& listener, bool (*sleep)(Subscriber&), const std::function<bool()>& done) {
  return eventually([&] {
           listener.poll();
           return done() || !sleep(listener.subscriber);
         }) &&
         done();
}

TEST_P(Timeliness, ADeadlineWakesWaitAndTheDescriptor) {
  for (const auto sleep : {sleep_in_wait, sleep_on_descriptor}) {
    Node node{config_for(GetParam(), {.deadline = 20ms})};
    Listener listener{node.subscriber("t")};
    const auto has_missed = [&](size_t times) {
      return sleeps_until(listener, sleep, [&] { return listener.told(EventKind::kDeadlineMissed).size() == times; });
    };
    ASSERT_TRUE(has_missed(1));
    Publisher publisher = node.publisher("t");
    ASSERT_EQ(publisher.publish("once"), Status::kOk);
    ASSERT_TRUE(has_missed(2));
    EXPECT_EQ(listener.told(EventKind::kDeadlineRecovered).at(0).channel, "t");
    EXPECT_EQ(node.counter("deadline_misses"), 2U);
  }
}

// Nothing drives a node with `threading: caller` that is not called, so it is as silent as a stopped process.
TEST_P(Timeliness, ASuspectStreamWakesWaitAndTheDescriptor) {
  for (const auto sleep : {sleep_in_wait, sleep_on_descriptor}) {
    Config config = config_for(GetParam(), {.suspect_after = 20ms, .vanish_after = 10min});
    Node node{config};
    Listener listener{node.subscriber("t")};
    config.threading = Threading::kCaller;
    Node silent{config};
    Publisher publisher = silent.publisher("t");
    const auto is_suspect = [&] {
      return listener.told(EventKind::kStreamSuspect).size() > listener.told(EventKind::kStreamRecovered).size();
    };
    ASSERT_TRUE(listener.poll_until([&] {
      silent.poll();
      return !listener.told(EventKind::kStreamStarted).empty() && !is_suspect();
    }));
    ASSERT_TRUE(sleeps_until(listener, sleep, is_suspect));
    EXPECT_EQ(listener.told(EventKind::kStreamSuspect).back().event.cause, LossCause::kSilence);

    const std::jthread driver{[&](const std::stop_token& stop) {
      while (!stop.stop_requested()) std::ignore = publisher.wait_for_subscribers(2, 10ms);
    }};
    EXPECT_TRUE(sleeps_until(listener, sleep, [&] { return !is_suspect(); }));
  }
}

TEST_P(Timeliness, ADeadlineEndsWithItsSubscription) {
  Node node{config_for(GetParam(), {.pattern = "s.*", .channels = 1, .deadline = 200ms})};
  Listener listener{node.subscriber("s.dropped")};
  ASSERT_TRUE(listener.subscriber.unsubscribe("s.dropped"));
  listener.subscriber.subscribe("s.kept");
  ASSERT_TRUE(listener.await_events(EventKind::kDeadlineMissed));
  EXPECT_EQ(listener.told(EventKind::kDeadlineMissed).at(0).channel, "s.kept");
}

TEST_P(Timeliness, AnInterruptionEndsOneWaitFromAnotherThread) {
  for (const Threading threading : {Threading::kDedicated, Threading::kCaller}) {
    Config config = config_for(GetParam());
    config.threading = threading;
    Node node{config};
    Subscriber subscriber = node.subscriber("t");
    subscriber.poll([](const Message&) {});
    for (int round = 0; round < 50; ++round) {
      auto waiting = std::async(std::launch::async, [&] { return subscriber.wait(kNever); });
      if (round % 2 == 0) std::ignore = waiting.wait_for(round * 20us);  // So that it comes at every stage of the wait.
      subscriber.interrupt();
      ASSERT_FALSE(waiting.get());
    }
    EXPECT_TRUE(subscriber.arm());
    subscriber.interrupt();
    pollfd descriptor{.fd = subscriber.descriptor(), .events = POLLIN, .revents = 0};
    EXPECT_EQ(::poll(&descriptor, 1, 0), 1);
    EXPECT_FALSE(subscriber.arm());
    EXPECT_TRUE(subscriber.arm());
  }
}

std::atomic<Subscriber*> to_interrupt;

TEST(Interruption, ComesFromASignalHandler) {
  Node node{config_for(Path::kSharedMemory)};
  Subscriber subscriber = node.subscriber("t");
  to_interrupt = &subscriber;
  const auto before = std::signal(SIGUSR1, [](int) { to_interrupt.load()->interrupt(); });
  auto signalling = std::async(std::launch::async, [waiter = ::pthread_self()] { ::pthread_kill(waiter, SIGUSR1); });
  EXPECT_FALSE(subscriber.wait(kNever));
  signalling.get();
  std::ignore = std::signal(SIGUSR1, before);
}

TEST(Interruption, EndsAPublishersWaits) {
  Node node{config_for(Path::kSharedMemory, {.buffer = 64 << 10, .evict_after = kNever})};
  Listener listener{node.subscriber("t")};
  Publisher publisher = node.publisher("t");
  ASSERT_TRUE(publisher.wait_for_subscribers(1, kPatience));
  auto waiting = std::async(std::launch::async, [&] { return publisher.wait_for_subscribers(2, kNever); });
  publisher.interrupt();
  EXPECT_FALSE(waiting.get());

  size_t sent = 0;
  auto filling = std::async(std::launch::async, [&] {
    Status status = Status::kOk;
    while ((status = publisher.publish(payload(1, 1000), kNever)) == Status::kOk) ++sent;
    return status;
  });
  publisher.interrupt();
  EXPECT_EQ(filling.get(), Status::kBackPressured);
  publisher.interrupt();
  EXPECT_TRUE(publisher.close(kPatience).ok());
  EXPECT_TRUE(listener.await_messages(sent));
}

// The feed never stops, so some of its messages are on their way at any moment of the subscription.
TEST_P(Timeliness, ATopicThatIsBegunStartsAtItsEvent) {
  for (const std::optional<uint32_t> channels : {std::optional<uint32_t>{}, {1}}) {
    Node node{config_for(GetParam(), {.pattern = "s.*", .channels = channels})};
    Subscriber subscriber = node.subscriber("s.old");
    Publisher publisher = node.publisher("s.*");
    const Topic topic = publisher.topic("s.new");
    std::vector<std::string> told;
    uint64_t published = 0;
    uint64_t published_at_event = 0;
    uint64_t first = 0;
    subscriber.begin_subscribe("s.new");
    ASSERT_TRUE(eventually([&] {
      if (topic.publish("x") == Status::kOk) ++published;
      subscriber.poll(
          [&](const Message& message) {
            if (first != 0) return;
            told.emplace_back(message.topic());
            first = message.sequence();
          },
          [&](const Event& event) {
            if (event.kind != EventKind::kSubscribed) return;
            told.push_back(to_string(event));
            published_at_event = published;
          });
      return first != 0;
    }));
    EXPECT_EQ(told, (Texts{"s.new: subscribed", "s.new"}));
    EXPECT_LE(first, published_at_event + 1);
  }
}

TEST_P(Timeliness, BeginningASubscriptionNeedsNoLockAndWakesAWait) {
  Node node{config_for(GetParam())};
  Listener listener{node.subscriber("t")};
  detail::NodeAccess::runtime(node).inspect([&](Control&) {
    listener.subscriber.begin_subscribe("u");
    EXPECT_EQ(listener.subscriber.lag().messages, 0U);
  });
  EXPECT_TRUE(sleeps_until(listener, sleep_in_wait, [&] { return !listener.told(EventKind::kSubscribed).empty(); }));
}

TEST_P(Timeliness, ABegunSubscriptionCanBeDroppedOrTakenOver) {
  Node node{config_for(GetParam(), {.pattern = "s.*"})};
  Listener listener{node.subscriber("s.first")};
  EXPECT_THROW(listener.subscriber.begin_subscribe("undeclared"), ConfigError);
  for (const char* topic : {"s.dropped", "s.taken", "s.last"}) listener.subscriber.begin_subscribe(topic);
  EXPECT_TRUE(listener.subscriber.unsubscribe("s.dropped"));
  listener.subscriber.subscribe("s.taken");
  ASSERT_TRUE(listener.await_events(EventKind::kSubscribed));
  Publisher publisher = node.publisher("s.*");
  for (const char* topic : {"s.dropped", "s.taken", "s.last"})
    ASSERT_EQ(publisher.topic(topic).publish("x"), Status::kOk);
  EXPECT_EQ(publisher.close(kPatience).complete, 1U);
  ASSERT_TRUE(listener.await_events(EventKind::kStreamEnded, 2));
  std::sort(listener.topics.begin(), listener.topics.end());
  EXPECT_EQ(listener.topics, (Texts{"s.last", "s.taken"}));
  ASSERT_EQ(listener.told(EventKind::kSubscribed).size(), 1U);
  EXPECT_EQ(listener.told(EventKind::kSubscribed)[0].channel, "s.last");
}

TEST(BegunSubscription, IsRefusedByAnEventPastTheLimitOfChannels) {
  Node node = detail::NodeAccess::wrap(std::make_shared<detail::Runtime>(
      config_for(Path::kSharedMemory), LogHandler{}, open_transport, Environment{.tables = {.channels = 1}}));
  Listener listener{node.subscriber("t")};
  listener.subscriber.begin_subscribe("u");
  ASSERT_TRUE(listener.await_events(EventKind::kSubscriptionRefused));
  EXPECT_NE(listener.told(EventKind::kSubscriptionRefused)[0].text.find("at most 1 channels"), std::string::npos);
  EXPECT_FALSE(listener.subscriber.unsubscribe("u"));
}

TEST(BegunSubscription, AddsNothingAfterAHandlersSubscribeWasRefused) {
  Node node = detail::NodeAccess::wrap(std::make_shared<detail::Runtime>(
      config_for(Path::kSharedMemory), LogHandler{}, open_transport, Environment{.tables = {.channels = 1}}));
  Listener listener{node.subscriber("t")};
  Publisher publisher = node.publisher("t");
  ASSERT_EQ(publisher.publish("x"), Status::kOk);
  ASSERT_TRUE(eventually([&] {
    return listener.subscriber.poll([&](const Message&) {
      EXPECT_THROW(listener.subscriber.subscribe("u"), Error);
      listener.subscriber.begin_subscribe("u");
    }) == 1;
  }));
  ASSERT_TRUE(listener.await_events(EventKind::kSubscriptionRefused));
  EXPECT_THROW(listener.subscriber.subscribe("u"), Error);
}

TEST(BegunSubscription, IsRefusedAtOncePastTheLimitOfThoseUnderWay) {
  Node node{config_for(Path::kSharedMemory)};
  Listener listener{node.subscriber("t")};
  for (size_t i = 0; i < limits::kPendingSubscriptions; ++i) listener.subscriber.begin_subscribe("t");
  EXPECT_THROW(listener.subscriber.begin_subscribe("u"), Error);
  ASSERT_TRUE(listener.await_events(EventKind::kSubscribed, limits::kPendingSubscriptions));
  EXPECT_NO_THROW(listener.subscriber.begin_subscribe("u"));
}

TEST(BegunSubscription, ReportsFilteredHistoryBeforeItsFirstMessage) {
  Node node{config_for(Path::kSharedMemory, {.pattern = "s.*", .channels = 1})};
  Listener listener{node.subscriber("s.old", {.from = From::kOldest})};
  Publisher publisher = node.publisher("s.*");
  for (const char* topic : {"s.new", "s.old"}) ASSERT_EQ(publisher.topic(topic).publish("x"), Status::kOk);
  ASSERT_TRUE(listener.await_messages(1));
  listener.subscriber.begin_subscribe("s.new");
  ASSERT_TRUE(eventually([&] {
    std::ignore = publisher.topic("s.new").publish("x");
    listener.poll();
    return listener.texts.size() > 1;
  }));
  ASSERT_EQ(listener.told(EventKind::kLoss).size(), 1U);
  EXPECT_EQ(listener.told(EventKind::kLoss)[0].event.cause, LossCause::kPassedOver);
}

TEST_P(Timeliness, AnOriginTimeAndADropReachJustTheirTopicOnASharedChannel) {
  Config config = config_for(GetParam(), {.pattern = "s.*", .channels = 2, .timestamps = true, .max_age = 10min});
  config.name = "feed";
  Node node{config};
  const std::string symbol = "s." + std::string(198, 'x');
  std::string neighbour = "s.0";
  while (node.channel_of(neighbour) != node.channel_of(symbol)) neighbour += '0';
  Subscriber subscriber = node.subscriber(symbol);
  Publisher publisher = node.publisher("s.*");
  const Topic topic = publisher.topic(symbol);
  const std::chrono::system_clock::time_point shutter{1234s};
  ASSERT_EQ(topic.publish("copied", MessageInfo{}.set_origin_time(shutter)), Status::kOk);
  ASSERT_EQ(publisher.topic(neighbour).report_dropped(5), Status::kOk);
  ASSERT_EQ(topic.report_dropped(2), Status::kOk);
  Loan loan = topic.loan(4, MessageInfo{}.set_origin_time(shutter + 1s), 0s);
  EXPECT_EQ(topic.report_dropped(1), Status::kLoanOpen);
  std::memcpy(loan.bytes().data(), "lent", 4);
  ASSERT_EQ(loan.publish(), Status::kOk);
  ASSERT_EQ(topic.publish("plain"), Status::kOk);

  Texts told;
  const auto on_message = [&](const Message& message) {
    EXPECT_EQ(message.topic(), symbol);
    EXPECT_EQ(message.publisher().name, "feed");
    EXPECT_EQ(message.publisher().pid, static_cast<uint32_t>(::getpid()));
    EXPECT_TRUE(message.send_time().has_value());
    const auto origin = message.origin_time();
    told.push_back(std::string{message.text()} + ' ' +
                   (origin ? std::to_string(origin->time_since_epoch() / 1s) : "-"));
  };
  const auto on_event = [&](const Event& event) {
    if (event.kind != EventKind::kLoss) return;
    EXPECT_EQ(event.channel, node.channel_of(symbol));
    told.push_back(std::to_string(event.count) + " from " + std::to_string(event.sequence));
  };
  ASSERT_TRUE(eventually([&] {
    subscriber.poll(on_message, on_event);
    return told.size() >= 4;
  }));
  EXPECT_EQ(told, (Texts{"copied 1234", "2 from 7", "lent 1235", "plain -"}));
  EXPECT_THROW(std::ignore = node.channel_of("undeclared"), ConfigError);
}

}  // namespace
}  // namespace fanfare::test
