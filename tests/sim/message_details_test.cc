// What a handler and its loop can ask, and the options that go with it.
#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

class Details : public Simulation, public testing::WithParamInterface<bool> {
 protected:
  Machine machine() const { return GetParam() ? Machine{.host = 1} : Machine{}; }

  void connect_with(const Config& config, const SubscriberOptions& options) {
    world.subscribe(world.start(config, machine()), "t", {.options = options});
    world.publish(world.start(config, machine()), "t");
    world.run_for(300ms);
  }
};

INSTANTIATE_TEST_SUITE_P(Timeliness, Details, testing::Bool(),
                         [](const auto& same_host) { return same_host.param ? "SameHost" : "Rails"; });

TEST_P(Details, NameThePublisherAndSayWhetherMoreAreWaiting) {
  connect_with(make_config(), {});
  std::vector<std::string> seen;
  consumer().on_message = [&](const Message& message) {
    const PublisherInfo from = message.publisher();
    seen.push_back(std::string{from.name} + ' ' + std::string{from.host} + ' ' + std::to_string(from.pid) +
                   (message.more_waiting() ? " more" : " last") + (message.repaired() ? " repaired" : ""));
  };
  producer().send({.messages = 2, .burst = 2});
  ASSERT_TRUE(settles());
  EXPECT_EQ(seen, (std::vector<std::string>{"p1 simulated 1 more", "p1 simulated 1 last"}));
}

TEST_P(Details, GiveALagInMessagesBytesAndAge) {
  connect_with(make_config(), {});
  EXPECT_EQ(consumer().subscriber().lag().messages, 0U);
  consumer().stop_polling();
  producer().send({.messages = 100, .size = 48, .interval = 100ms});
  world.run_for(10s);
  Lag lag = consumer().subscriber().lag();
  EXPECT_EQ(lag.messages, 100U);
  EXPECT_EQ(lag.bytes, 6400U);
  EXPECT_LE(lag.age, 10s);
  EXPECT_GE(lag.age, 10s - 41ms);

  std::vector<uint64_t> left;
  consumer().on_message = [&](const Message&) { left.push_back(consumer().subscriber().lag().messages); };
  consumer().resume_polling();
  ASSERT_TRUE(settles());
  EXPECT_EQ(left.front(), 99U);
  lag = consumer().subscriber().lag();
  EXPECT_EQ(lag.messages + lag.bytes + lag.age.count(), 0U);
}

TEST_P(Details, GiveAReceiveTimeThatIsNeverEarly) {
  for (const bool exact : {false, true}) {
    World other;
    Consumer& consumer =
        other.subscribe(other.start(make_config(), machine()), "t", {.options = {.exact_receive_times = exact}});
    Producer& producer = other.publish(other.start(make_config(), machine()), "t");
    other.run_for(300ms);
    consumer.stop_polling();
    producer.send({.messages = 100, .interval = 7ms});
    other.run_for(1s);
    consumer.on_message = [&](const Message& message) {
      const Duration transit = message.receive_time().time_since_epoch() - 24h -
                               producer.truth().at(message.sequence()).published_at.time_since_epoch();
      EXPECT_GE(transit, 0ns);
      EXPECT_LT(transit, exact && !GetParam() ? 20us : 41ms);
    };
    consumer.resume_polling();
    other.run_for(1ms);
    EXPECT_EQ(consumer.of(producer).delivered(), 100U);
  }
}

TEST_F(Simulation, DetailsMarkJustTheRepairedMessagesAndCountAGapAsLag) {
  connect(make_config());
  std::vector<uint64_t> repaired;
  consumer().on_message = [&](const Message& message) {
    if (message.repaired()) repaired.push_back(message.sequence());
  };
  world.network().drops = [index = 0](const Packet& packet, const Port&) mutable {
    return packet.is_repair() || (packet.is_new_data() && ++index % 4 == 0);
  };
  producer().send({.messages = 10, .interval = 1ms});
  world.run_for(20ms);
  const Lag lag = consumer().subscriber().lag();
  EXPECT_EQ(lag.messages, 7U);
  EXPECT_EQ(std::chrono::round<std::chrono::milliseconds>(lag.age), 17ms);
  world.network().drops = nullptr;
  ASSERT_TRUE(settles());
  EXPECT_EQ(repaired, (std::vector<uint64_t>{4, 8}));
}

TEST_P(Details, ReportWhatAPublisherDroppedWithoutWaitingForItsNextMessage) {
  connect_with(make_config(), {.names_drops = true});
  Consumer& plain = world.subscribe(receiver(), "t");
  world.run_for(10ms);
  ASSERT_TRUE(producer().report_dropped(3));
  producer().send({.messages = 1});
  ASSERT_TRUE(settles());
  ASSERT_TRUE(producer().report_dropped(2));
  producer().send({.messages = 0});
  ASSERT_TRUE(settles(1ms));
  for (Consumer* each : {&consumer(), &plain}) {
    const std::vector<Account::Loss>& losses = each->of(producer()).losses;
    ASSERT_EQ(losses.size(), 2U);
    EXPECT_EQ(losses[0].count, 3U);
    EXPECT_EQ(losses[1].sequence, 5U);
    EXPECT_EQ(losses[1].cause, each == &plain ? LossCause::kNetwork : LossCause::kDropped);
  }
  EXPECT_EQ(receiver().counter("lost_dropped"), 10U);
  EXPECT_EQ(sender().counter("messages_dropped"), 5U);
  EXPECT_EQ(sender().counter("messages_published"), 1U);
  EXPECT_TRUE(close().ok());
}

TEST_P(Details, ResumeAtTheNewestWithOneLossOnlyIfAsked) {
  for (const Delivery delivery : {Delivery::kReliable, Delivery::kBestEffort}) {
    World other;
    const Config config = make_config({.delivery = delivery, .slow_subscriber = SlowSubscriber::kSkip});
    Consumer& plain = other.subscribe(other.start(config, machine()), "t");
    Consumer& fresh = other.subscribe(other.start(config, machine()), "t", {.options = {.resume_at_newest = true}});
    Producer& producer = other.publish(other.start(config, machine()), "t");
    other.run_for(300ms);
    for (Consumer* each : {&plain, &fresh}) each->stop_polling();
    producer.send({.messages = 3000, .size = 200, .interval = 1ms});
    other.run_for(2s);
    for (Consumer* each : {&plain, &fresh}) each->resume_polling();
    other.run_for(2s);
    EXPECT_GT(latency(plain.of(producer)), 100'000);
    EXPECT_LT(latency(fresh.of(producer)), 3000);
    ASSERT_EQ(fresh.of(producer).losses.size(), 1U);
    EXPECT_EQ(fresh.of(producer).losses[0].cause, LossCause::kSlowSubscriber);
    EXPECT_TRUE(fresh.has_caught_up(producer));
  }
}

TEST_P(Details, RefuseAStreamOfAnotherTypeOnlyIfAsked) {
  for (const bool subscriber_first : {false, true}) {
    World other;
    const auto publish = [&](const char* type) -> Producer& {
      Producer& producer = other.publish(other.start(make_config({.type = type}), machine()), "t");
      producer.send({.messages = 5, .burst = 5});
      return producer;
    };
    const auto subscribe = [&] {
      for (const bool strict : {false, true}) {
        other.subscribe(other.start(make_config({.type = "Quote/2"}), machine()), "t",
                        {.options = {.from = From::kOldest, .refuse_other_types = strict}});
      }
    };
    if (subscriber_first) subscribe();
    other.run_for(300ms);
    Producer& same = publish("Quote/2");
    Producer& untyped = publish("");
    Producer& wrong = publish("Quote/1");
    other.run_for(300ms);
    if (!subscriber_first) subscribe();
    other.run_for(10s);
    Consumer& strict = other.consumers()[1];
    EXPECT_EQ(other.consumers()[0].of(wrong).delivered(), 5U);
    EXPECT_EQ(strict.of(same).delivered(), 5U);
    EXPECT_EQ(strict.of(untyped).delivered(), 5U);
    EXPECT_EQ(strict.of(wrong).state, State::kUnknown);
    ASSERT_EQ(strict.count(EventKind::kStreamRefused), 1U);
    EXPECT_NE(strict.first(EventKind::kStreamRefused)->text.find("type is \"Quote/2\" here"), std::string::npos);
  }
}

// The second subscription cannot finish, because its group takes that long to join.
TEST_F(Simulation, DetailsHoldNoStreamOfAnAcceptedTopicForOneThatIsBegun) {
  const Config config = make_config({.pattern = "s.*", .channels = 8});
  world.subscribe(world.start(config), "s.a");
  ASSERT_NE(receiver().node().channel_of("s.a"), receiver().node().channel_of("s.b"));
  world.run_for(300ms);
  receiver().port().link.join_time = 2s;
  consumer().subscriber().begin_subscribe("s.b");
  receiver().after_set_up();
  world.publish(world.start(config), "s.a").send({.messages = 1});
  EXPECT_TRUE(settles(100ms));
  EXPECT_EQ(consumer().count(EventKind::kSubscribed), 0U);
  world.run_for(3s);
  EXPECT_EQ(consumer().count(EventKind::kSubscribed), 1U);
}

// The stream comes through shared memory while the slow join keeps both requests open.
TEST_F(Simulation, DetailsKeepAStreamsStartForALaterRequestWhenTheFirstIsDropped) {
  const Config config = make_config({.pattern = "s.*"});
  world.subscribe(world.start(config, {.host = 1}), "s.a");
  world.publish(world.start(config, {.host = 1}), "s.b");
  world.run_for(300ms);
  consumer().stop_polling();
  receiver().port().link.join_time = 2s;
  Subscriber& subscriber = consumer().subscriber();
  std::vector<EventKind> told;
  const auto run_and_poll = [&](Duration time) {
    receiver().after_set_up();
    world.run_for(time);
    subscriber.poll([](const Message&) {}, [&](const Event& event) { told.push_back(event.kind); });
  };
  for (const char* pattern : {"s.b", "s.*"}) {
    subscriber.begin_subscribe(pattern);
    run_and_poll(10ms);
  }
  EXPECT_TRUE(subscriber.unsubscribe("s.b"));
  run_and_poll(1ms);
  ASSERT_TRUE(told.empty());
  run_and_poll(3s);
  EXPECT_EQ(told, (std::vector{EventKind::kSubscribed, EventKind::kStreamStarted}));
}

TEST_F(Simulation, DetailsRefuseAStreamWhoseTypeIsNeverAnnounced) {
  world.network().carries_directory = false;
  const Config config = make_config({.type = "Quote/2"});
  world.subscribe(world.start(config), "t", {.options = {.refuse_other_types = true}});
  world.publish(world.start(config), "t").send({.messages = 1});
  world.run_for(3s);
  EXPECT_EQ(account().delivered(), 0U);
  ASSERT_EQ(consumer().count(EventKind::kStreamRefused), 1U);
  EXPECT_NE(consumer().first(EventKind::kStreamRefused)->text.find("has not announced its type"), std::string::npos);
  world.network().carries_directory = true;
  EXPECT_TRUE(settles(5s));
  EXPECT_EQ(account().delivered(), 1U);
}

}  // namespace
}  // namespace fanfare::sim
