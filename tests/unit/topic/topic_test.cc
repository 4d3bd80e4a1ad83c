#include <arpa/inet.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <set>

#include "config/pattern.h"
#include "config/units.h"
#include "middleware/topic/topic_map.h"

namespace fanfare {
namespace {

using Names = std::vector<std::string>;

// Every dotted name of up to `length` of these segments.
Names all_names(const Names& segments, int length) {
  Names names = segments;
  if (length == 1) return names;
  for (const std::string& tail : all_names(segments, length - 1)) {
    for (const std::string& head : segments) names.push_back((head + '.').append(tail));
  }
  return names;
}

// The definition, with no care for speed. Segments are one letter, and `#` stands for `**`.
bool matches_by_definition(std::string_view pattern, std::string_view topic) {
  if (pattern.empty()) return topic.empty();
  if (pattern[0] == '#' && matches_by_definition(pattern.substr(1), topic)) return true;
  if (topic.empty()) return false;
  if (pattern[0] == '#') return matches_by_definition(pattern, topic.substr(1));
  return (pattern[0] == '*' || pattern[0] == topic[0]) && matches_by_definition(pattern.substr(1), topic.substr(1));
}

std::string letters(std::string name) {
  for (size_t at = name.find("**"); at != std::string::npos; at = name.find("**")) name.replace(at, 2, 1, '#');
  std::erase(name, '.');
  return name;
}

Config declaring(const Names& patterns) {
  Config config;
  for (const std::string& pattern : patterns) config.topics.push_back({.pattern = pattern});
  return config;
}

Names channel_names(const TopicMap& topics, std::string_view pattern) {
  Names names;
  for (const Channel& channel : topics.channels_of(pattern)) names.push_back(channel.name);
  return names;
}

TEST(Pattern, AgreesWithTheDefinitionOnEveryShortCase) {
  const Names topics = all_names({"a", "b", "c"}, 4);
  const Names patterns = all_names({"a", "b", "*", "**"}, 3);
  std::vector<std::set<std::string>> matched;
  for (const std::string& pattern : patterns) {
    matched.emplace_back();
    for (const std::string& topic : topics) {
      ASSERT_EQ(matches(pattern, topic), matches_by_definition(letters(pattern), letters(topic)))
          << pattern << ' ' << topic;
      if (matches(pattern, topic)) matched.back().insert(topic);
    }
  }
  for (size_t i = 0; i < patterns.size(); ++i) {
    for (size_t j = 0; j < patterns.size(); ++j) {
      const size_t common = std::count_if(matched[j].begin(), matched[j].end(),
                                          [&](const std::string& topic) { return matched[i].contains(topic); });
      SCOPED_TRACE(patterns[i] + ' ' + patterns[j]);
      ASSERT_EQ(overlaps(patterns[i], patterns[j]), common > 0);
      ASSERT_TRUE(!covers(patterns[i], patterns[j]) || common == matched[j].size());
      ASSERT_EQ(outranks(patterns[i], patterns[j]) != outranks(patterns[j], patterns[i]), i != j);
    }
  }
  EXPECT_TRUE(covers("a.**", "a.*.b.**"));
  EXPECT_TRUE(covers("a.*", "a.*"));
}

TEST(Pattern, CopesWithAnyBytesAndManyWildcards) {
  EXPECT_FALSE(matches("md.eq", "md.eqx"));
  EXPECT_FALSE(matches("a", "*"));
  EXPECT_FALSE(matches("a", "a."));
  EXPECT_TRUE(matches("**", ""));
  EXPECT_TRUE(matches("a.*", std::string_view{"a.\0\xff", 4}));
  std::string pattern;
  std::string topic;
  for (int i = 0; i < 39; ++i) {
    pattern += "**.a.";
    topic += "a.a.";
  }
  EXPECT_FALSE(matches(pattern + 'b', topic + 'a'));
  EXPECT_FALSE(overlaps(pattern + 'b', pattern + 'c'));
}

TEST(Pattern, RefusesMalformedNames) {
  for (const char* name :
       {"", ".", "a.", ".a", "a..b", "a b", "a\tb", "a\u00a0b", "a#1", "a*", "***", "a\x1b", "\xff"}) {
    EXPECT_THROW(check_pattern(name), ConfigError) << name;
  }
  EXPECT_THROW(check_topic("a.*"), ConfigError);
  EXPECT_THROW(check_topic(std::string(201, 'a')), ConfigError);
  EXPECT_NO_THROW(check_topic(std::string(200, 'a')));
  EXPECT_NO_THROW(check_topic("md.BRK/B.温度.\"$x\"\\"));
}

// These are the wire contract, and docs/topics.md lists them. They were computed apart from this code.
TEST(TopicMap, MatchesThePublishedVectors) {
  struct Vector {
    const char* domain;
    const char* topic;
    const char* channel;
    uint64_t id;
    uint32_t bucket;
    const char* address;
    const char* mgid;
  };
  for (const Vector& expected : std::to_array<Vector>({
           {"default", "greetings", "greetings", 0x326d0aa9ecd0b42c, 44, "239.194.28.195", "5c56:1c96:0:2d"},
           {"test", "orders", "orders", 0xd7e2ebbf9ecec1ff, 255, "239.195.130.57", "db67:8139:0:100"},
           {"prod", "orders", "orders", 0xf84ddf2ad4fbd7ab, 171, "239.195.54.212", "c9bb:3628:0:ac"},
           {"prod", "md.eq.AAPL", "md.eq.*#1", 0x04820f7a36e53a12, 18, "239.195.54.59", "c9bb:3628:0:13"},
           {"prod", "md.eq.MSFT", "md.eq.*#2", 0x9195a54ebfa840e8, 232, "239.195.55.17", "c9bb:3628:0:e9"},
           {"prod", "température.salle", "température.salle", 0xece9b473d0ac69ce, 206, "239.195.54.247",
            "c9bb:3628:0:cf"},
       })) {
    const TopicMap topics{{.domain = expected.domain, .topics = {{}, {.pattern = "md.eq.*", .channels = 8}}}};
    const Channel channel = topics.channel_of(expected.topic);
    EXPECT_EQ(channel.name, expected.channel);
    EXPECT_EQ(channel.id, expected.id);
    EXPECT_EQ(channel.group, topics.group(expected.bucket));
    EXPECT_EQ(format_ipv4(channel.group.ipv4), expected.address);
    Gid mgid{};
    inet_pton(AF_INET6, (std::string{"ff12:6001:ffff:fa4e:"} + expected.mgid).c_str(), mgid.data());
    EXPECT_EQ(infiniband_mgid(channel.group), mgid);
  }
  EXPECT_EQ(hash_name(""), 0xef46db3751d8e999);
}

TEST(TopicMap, KeepsTheDirectoryWhereItIsWhateverTheGroupCount) {
  for (const uint32_t groups : {1, 256, 16'384}) {
    const TopicMap topics{{.domain = "prod", .groups = groups}};
    EXPECT_EQ(topics.directory_group(), (Group{0, parse_ipv4("239.195.54.40"), 0xc9bb3628}));
  }
}

TEST(TopicMap, WrapsInsideTheDefaultRange) {
  int wrapped = 0;
  for (int i = 0; i < 100; ++i) {
    const TopicMap topics{{.domain = std::to_string(i), .groups = 16'384}};
    EXPECT_EQ(topics.group(16'383).ipv4 >> 18, parse_ipv4("239.192.0.0") >> 18);
    wrapped += topics.group(16'383).ipv4 < topics.directory_group().ipv4 ? 1 : 0;
  }
  EXPECT_GT(wrapped, 0);
}

TEST(TopicMap, UsesTheSitesRangeAndPinnedGroups) {
  const TopicMap topics{{.group_base = "239.10.0.0", .topics = {{.pattern = "orders", .group = 255}}}};
  EXPECT_EQ(format_ipv4(topics.directory_group().ipv4), "239.10.0.0");
  EXPECT_EQ(format_ipv4(topics.channel_of("orders").group.ipv4), "239.10.1.0");
}

TEST(TopicMap, AppliesTheMostSpecificEntryInAnyOrder) {
  Names patterns{"**", "*.b", "a.*", "a.**", "a.**.z", "a.*.**", "a.b"};
  for (int turn = 0; turn < 2; ++turn) {
    std::reverse(patterns.begin(), patterns.end());
    const TopicMap topics{declaring(patterns)};
    EXPECT_EQ(topics.settings_of("a.b")->pattern, "a.b");
    EXPECT_EQ(topics.settings_of("a.c")->pattern, "a.*");
    EXPECT_EQ(topics.settings_of("a.c.z")->pattern, "a.*.**");
    EXPECT_EQ(topics.settings_of("a")->pattern, "a.**");
    EXPECT_EQ(topics.settings_of("x.b")->pattern, "*.b");
    EXPECT_EQ(topics.settings_of("x")->pattern, "**");
  }
  EXPECT_EQ(TopicMap{declaring({"a.**", "a.**.z"})}.settings_of("a.c.z")->pattern, "a.**.z");
}

TEST(TopicMap, ListsThePatternsChannels) {
  const TopicMap topics{{.topics = {{.pattern = "md.*", .channels = 2}, {.pattern = "md.SPY"}, {.pattern = "**"}}}};
  EXPECT_EQ(channel_names(topics, "md.*"), (Names{"md.SPY", "md.*#0", "md.*#1"}));
  EXPECT_EQ(channel_names(topics, "md.SPY"), Names{"md.SPY"});
  EXPECT_EQ(channel_names(topics, "md.IBM").size(), 1U);
  EXPECT_EQ(channel_names(topics, "other.*"), Names{});
  EXPECT_FALSE(topics.is_open_ended("md.*"));
  EXPECT_FALSE(topics.is_open_ended("other"));
  EXPECT_TRUE(topics.is_open_ended("md.**"));
}

TEST(TopicMap, RefusesAnUndeclaredTopicAndSuggestsTheNearest) {
  const TopicMap topics{declaring({"orders", "md.*"})};
  EXPECT_EQ(topics.settings_of("order"), nullptr);
  EXPECT_THROW(topics.channels_of("fx.*"), ConfigError);
  try {
    topics.channel_of("order");
    FAIL();
  } catch (const ConfigError& error) {
    EXPECT_STREQ(error.what(), R"("order" is undeclared: it matches no entry under topics in the configuration; )"
                               R"(add one, or did you mean "orders"?)");
  }
}

}  // namespace
}  // namespace fanfare
