// deadline and max_age, on the rails and through shared memory.
#include "tests/sim/fixture.h"

namespace fanfare::sim {
namespace {

class OnEitherPath : public Simulation, public testing::WithParamInterface<bool> {
 protected:
  Machine machine() const { return GetParam() ? Machine{.host = 1} : Machine{}; }
};

using Deadline = OnEitherPath;
using MaxAge = OnEitherPath;

std::string name_of_path(const testing::TestParamInfo<bool>& same_host) {
  return same_host.param ? "SameHost" : "Rails";
}

INSTANTIATE_TEST_SUITE_P(Timeliness, Deadline, testing::Bool(), name_of_path);
INSTANTIATE_TEST_SUITE_P(Timeliness, MaxAge, testing::Bool(), name_of_path);

TEST_P(Deadline, IsMissedOnceByAPublisherThatNeverStartsAndAgainWhenItHangs) {
  const Config config = make_config({.deadline = 10ms});
  world.subscribe(world.start(config, machine()), "t");
  const Instant subscribed_at = world.now();
  world.run_for(1s);
  ASSERT_EQ(consumer().count(EventKind::kDeadlineMissed), 1U);
  EXPECT_EQ((consumer().first(EventKind::kDeadlineMissed)->at - subscribed_at) / 100us, 100);

  world.publish(world.start(config, machine()), "t");
  world.run_for(300ms);
  EXPECT_EQ(consumer().count(EventKind::kDeadlineRecovered), 0U);
  producer().send({.messages = 100, .interval = 9ms});
  ASSERT_TRUE(settles());
  EXPECT_EQ(consumer().count(EventKind::kDeadlineRecovered), 1U);
  EXPECT_EQ(consumer().count(EventKind::kDeadlineMissed), 1U);
  world.run_for(11ms);
  EXPECT_EQ(consumer().count(EventKind::kDeadlineMissed), 2U);
  EXPECT_EQ(receiver().counter("deadline_misses"), 2U);
  EXPECT_EQ(receiver().counter("deadline_recoveries"), 1U);
}

TEST_P(Deadline, IsNotMetByHistory) {
  const Config config = make_config({.deadline = 100ms});
  world.publish(world.start(config, machine()), "t").send({.messages = 5, .burst = 5});
  world.run_for(1s);
  world.subscribe(world.start(config, machine()), "t", {.options = {.from = From::kOldest}}).stop_polling();
  world.run_for(90ms);
  consumer().resume_polling();
  world.run_for(11ms);
  EXPECT_EQ(account().delivered(), 5U);
  EXPECT_EQ(consumer().count(EventKind::kDeadlineMissed), 1U);
  producer().send({.messages = 1});
  ASSERT_TRUE(settles());
  EXPECT_EQ(consumer().count(EventKind::kDeadlineRecovered), 1U);
}

TEST_P(Deadline, IsKeptForEachTopicOfASharedChannel) {
  const Config config = make_config({.pattern = "s.*", .channels = 1, .deadline = 10ms});
  std::vector<std::string> told;
  world.subscribe(world.start(config, machine()), "s.*").on_event = [&](const Event& event) {
    if (event.kind >= EventKind::kDeadlineMissed) told.push_back(to_string(event));
  };
  world.publish(world.start(config, machine()), "s.a");
  world.publish(sender(), "s.b");
  world.run_for(300ms);
  producer(0).send({.messages = 100, .interval = 5ms});
  producer(1).send({.messages = 10, .interval = 5ms});
  world.run_for(400ms);
  EXPECT_EQ(told,
            (std::vector<std::string>{"s.*: deadline missed", "s.*: deadline recovered", "s.b: deadline missed"}));
}

TEST_P(Deadline, IsMissedByOneSensorOfAWildcardThatOpensAndNeverSends) {
  const Config config = make_config({.pattern = "s.*", .deadline = 500ms});
  std::vector<std::string> told;
  world.subscribe(world.start(config, machine()), "s.*").on_event = [&](const Event& event) {
    if (event.kind >= EventKind::kDeadlineMissed) told.push_back(to_string(event));
  };
  world.publish(world.start(config, machine()), "s.a").send({.messages = 100, .interval = 50ms});
  world.publish(sender(), "s.b");
  world.run_for(2s);
  EXPECT_EQ(told, std::vector<std::string>{"s.b: deadline missed"});
}

TEST_P(Deadline, WaitsForAMessageThatHasArrivedBehindOthers) {
  const Config config = make_config({.pattern = "s.*", .channels = 1, .deadline = 20ms});
  world.publish(world.start(config, machine()), "s.a");
  world.publish(sender(), "s.b");
  world.run_for(300ms);
  world.subscribe(world.start(config, machine()), "s.*", {.message_time = 100us, .limit = 1});
  world.run_for(2ms);
  for (const size_t index : {0, 1}) producer(index).send({.messages = 1});
  world.run_for(1ms);
  consumer().stop_polling();
  for (const size_t index : {0, 1}) producer(index).send({.messages = 50, .burst = 50});
  world.run_for(50ms);
  consumer().resume_polling();
  ASSERT_TRUE(settles());
  EXPECT_EQ(consumer().count(EventKind::kDeadlineMissed), 0U);
}

TEST_P(Deadline, IsArmedForEachEntryThatAWildcardMeets) {
  Config config = make_config({.pattern = "camera.*", .deadline = 10ms});
  config.topics.push_back({.pattern = "lidar.*", .deadline = 10ms});
  world.subscribe(world.start(config, machine()), "*.front");
  world.run_for(20ms);
  EXPECT_EQ(consumer().count(EventKind::kDeadlineMissed), 2U);
}

TEST_F(Simulation, DeadlineWaitsForARailThatResumesLaterThanItsSubscriber) {
  connect(make_config({.deadline = 4ms}));
  producer().send({.messages = 1000, .interval = 1ms});
  world.run_for(10ms);
  const size_t before = consumer().count(EventKind::kDeadlineMissed);
  receiver().pause();
  receiver().hold_rails(120ms);
  world.run_for(100ms);
  receiver().resume();
  world.run_for(100ms);
  EXPECT_EQ(consumer().count(EventKind::kDeadlineMissed), before);
}

TEST_P(MaxAge, ReportsWhatWaitedTooLongAsOneLoss) {
  connect(make_config({.buffer = 1 << 20, .max_age = 10ms}), 1, machine());
  consumer().stop_polling();
  producer().send({.messages = 100, .size = 1000, .interval = 1ms});
  world.run_for(99'500us);
  consumer().resume_polling();
  ASSERT_TRUE(settles());
  ASSERT_EQ(account().losses.size(), 1U);
  EXPECT_EQ(account().losses[0].cause, LossCause::kExpired);
  EXPECT_EQ(account().lost, 90U);
  EXPECT_EQ(receiver().counter("lost_expired"), 90U);
}

TEST_P(MaxAge, CountsTheTimeForWhichTheSubscribersProcessWasStopped) {
  connect(make_config({.max_age = 10ms}), 1, machine());
  receiver().pause();
  producer().send({.messages = 10, .burst = 10});
  world.run_for(2s);
  receiver().resume();
  ASSERT_TRUE(settles());
  EXPECT_EQ(account().lost, 10U);
}

TEST_P(MaxAge, AppliesToHistory) {
  const Config config = make_config({.max_age = 100ms});
  world.publish(world.start(config, machine()), "t").send({.messages = 10, .interval = 60ms});
  world.run_for(550ms);
  world.subscribe(world.start(config, machine()), "t", {.options = {.from = From::kOldest}});
  ASSERT_TRUE(settles());
  EXPECT_EQ(account().lost, 8U);
  EXPECT_EQ(account().delivered(), 2U);
}

TEST_P(MaxAge, GivesAMismatchIfThePublisherDoesNotDateItsMessages) {
  world.subscribe(world.start(make_config({.max_age = 10ms}), machine()), "t");
  world.publish(world.start(make_config(), machine()), "t").send({.messages = 1});
  world.run_for(300ms);
  EXPECT_EQ(account().delivered(), 1U);
  ASSERT_EQ(consumer().count(EventKind::kMismatch), 1U);
  EXPECT_NE(consumer().first(EventKind::kMismatch)->text.find("max_age"), std::string::npos);
}

TEST_F(Simulation, MaxAgeCountsTheTimeOnTheWay) {
  for (const Duration max_age : {35ms, 45ms}) {
    World far;
    const Config config = make_config({.max_age = max_age});
    Consumer& consumer = far.subscribe(far.start(config, {.link = {.delay = 20ms}, .clock_offset = 1h}), "t");
    Producer& producer = far.publish(far.start(config, {.link = {.delay = 20ms}}), "t");
    far.run_for(1s);
    producer.send({.messages = 10, .interval = 100ms});
    far.run_for(2s);
    EXPECT_EQ(consumer.of(producer).lost, max_age < 40ms ? 10U : 0U);
    EXPECT_EQ(consumer.of(producer).delivered(), max_age < 40ms ? 0U : 10U);
  }
}

TEST_F(Simulation, MaxAgeHoldsForAPublisherThatDiedWhileTheSubscriberWasStopped) {
  const Config config = make_config({.max_age = 50ms});
  world.subscribe(world.start(config), "t");
  world.run_for(300ms);
  receiver().pause();
  world.publish(world.start(config), "t").send({.messages = 10, .burst = 10});
  world.run_for(10ms);
  sender().kill();
  world.run_for(500ms);
  receiver().resume();
  world.run_for(100ms);
  EXPECT_EQ(account().lost, 10U);
}

}  // namespace
}  // namespace fanfare::sim
