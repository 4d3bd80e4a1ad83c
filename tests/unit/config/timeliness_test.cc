#include <fanfare/config.h>
#include <gmock/gmock.h>

#include "config/config_hash.h"

namespace fanfare {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Config with_keys(const std::string& keys) { return Config::parse("topics: {a: {" + keys + "}}"); }

// Empty if the keys are accepted.
std::string refusal(const std::string& keys) {
  try {
    with_keys(keys);
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "";
}

TEST(TimelinessKeys, AreOffAndUnprintedByDefault) {
  const std::string printed = effective_yaml(with_keys(""));
  for (const char* key : {"suspect_after", "give_up_after", "vanish_after", "deadline", "max_age"})
    EXPECT_THAT(printed, Not(HasSubstr(key)));
  EXPECT_EQ(effective_yaml(with_keys("suspect_after: never, give_up_after: never, deadline: never, max_age: never")),
            printed);
}

TEST(TimelinessKeys, SurvivePrinting) {
  const Config config =
      with_keys("suspect_after: 5ms, give_up_after: 20ms, vanish_after: 5s, deadline: 1s, max_age: 250us");
  const TopicConfig topic = Config::parse(effective_yaml(config)).topics.at(0);
  EXPECT_EQ(topic.suspect_after, 5ms);
  EXPECT_EQ(topic.give_up_after, 20ms);
  EXPECT_EQ(topic.vanish_after, 5s);  // Stating the default is not leaving it out: it also drops silent subscribers.
  EXPECT_EQ(topic.deadline, 1s);
  EXPECT_EQ(topic.max_age, 250us);
}

TEST(TimelinessKeys, EachHasARange) {
  struct Range {
    std::string key;
    std::string too_short;
    std::string least;
  };
  for (const auto& [key, too_short, least] :
       {Range{"suspect_after: ", "999us", "1ms"}, Range{"give_up_after: ", "99us", "100us"},
        Range{"vanish_after: ", "9ms", "10ms"}, Range{"deadline: ", "999us", "1ms"},
        Range{"max_age: ", "999ns", "1us"}}) {
    EXPECT_EQ(refusal(key + least), "");
    EXPECT_THAT(refusal(key + too_short), AllOf(HasSubstr(key), HasSubstr("write from " + least)));
    EXPECT_THAT(refusal(key + "86401s"), HasSubstr("out of range")) << key;
  }
  EXPECT_EQ(refusal("give_up_after: 86400s, vanish_after: 86400s, deadline: 86400s, max_age: 86400s"), "");
  EXPECT_THAT(refusal("vanish_after: never"), AllOf(HasSubstr("out of range"), Not(HasSubstr("or never"))));
}

TEST(TimelinessKeys, AStreamMustBeSuspectBeforeItVanishes) {
  EXPECT_THAT(refusal("suspect_after: 5s"), HasSubstr("is not below vanish_after, 5s"));
  EXPECT_THAT(refusal("suspect_after: 50ms, vanish_after: 50ms"), HasSubstr("is not below vanish_after, 50ms"));
  EXPECT_EQ(refusal("suspect_after: 5s, vanish_after: 6s"), "");
}

TEST(TimelinessKeys, BestEffortHasNoRepairToGiveUpOn) {
  EXPECT_THAT(refusal("give_up_after: 5ms, delivery: best_effort"), HasSubstr("remove one of the two"));
  EXPECT_EQ(refusal("suspect_after: 5ms, delivery: best_effort"), "");
}

TEST(TimelinessKeys, GivingUpMustComeBeforeTheLifespanEnds) {
  EXPECT_THAT(refusal("give_up_after: 30ms, lifespan: 30ms"), HasSubstr("is not below lifespan, 30ms"));
  EXPECT_EQ(refusal("give_up_after: 29ms, lifespan: 30ms"), "");
}

TEST(TimelinessKeys, AreCheckedWhenSetInCode) {
  Config config;
  config.topics = {{.pattern = "a", .deadline = 0ms}};
  EXPECT_THAT([&] { config.validate(); }, testing::ThrowsMessage<ConfigError>(HasSubstr("deadline")));
}

}  // namespace
}  // namespace fanfare
