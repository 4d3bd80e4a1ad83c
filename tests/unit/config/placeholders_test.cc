#include <fanfare/config.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "config/config_hash.h"

namespace fanfare {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

class Placeholders : public testing::Test {
 protected:
  void SetUp() override {
    const Cases variables{
        {"STAGE", "prod"}, {"N", "3"}, {"EMPTY", ""}, {"AGAIN", "${STAGE}"}, {"YAML", "a, b: [c] #'"}};
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    setenv("LONG", std::string(101, 'x').c_str(), 1);
    setenv("LINES", "a\ngroups: 1", 1);
    unsetenv("UNSET");
  }

  static std::string refusal(const std::string& yaml) {
    try {
      Config::parse(yaml, "f.yaml");
    } catch (const ConfigError& error) {
      return error.what();
    }
    return "accepted";
  }
};

TEST_F(Placeholders, ExpandInEveryStyleOfScalar) {
  const Cases cases{{"${STAGE}", "prod"},        {"a-${STAGE}-${N}${N}", "a-prod-33"},
                    {"${STAGE:-test}", "prod"},  {"${UNSET:-test}", "test"},
                    {"${EMPTY:-a:-b}", "a:-b"},  {"${UNSET:-}", ""},
                    {"a${EMPTY}", "a"},          {"${AGAIN}", "${STAGE}"},
                    {"${YAML}", "a, b: [c] #'"}, {"$${UNSET}", "${UNSET}"},
                    {"$$${STAGE}", "$${STAGE}"}, {"$STAGE $$ 5$", "$STAGE $$ 5$"}};
  for (const auto& [value, expected] : cases) {
    for (std::string yaml : {"name: @ # ${UNSET}", "name: '@'", "name: \"@\"", "name: >-\n  @\n", "name: !!str @",
                             "{name: @}", "{name: @, groups: 256}", "\xef\xbb\xbfname: @\r\n# caf\xf5\r\n"}) {
      yaml.replace(yaml.find('@'), 1, value);
      EXPECT_EQ(Config::parse(yaml).name, expected) << yaml;
    }
  }
}

TEST_F(Placeholders, StandForNumbersSizesChoicesAndItems) {
  const Config config = Config::parse(
      "housekeeping_cpus: [${N}, ${UNSET:-5}]\nrails: [{transport: ${UNSET:-verbs}, port: ${N}}]\n"
      "topics: {a: {buffer: ${N}MiB, timestamps: ${UNSET:-true}}}");
  EXPECT_EQ(config.housekeeping_cpus, (std::vector{3, 5}));
  EXPECT_EQ(config.rails.at(0).transport, TransportKind::kVerbs);
  EXPECT_EQ(config.rails.at(0).port, 3);
  EXPECT_EQ(config.topics.at(0).buffer, 3U << 20);
  EXPECT_TRUE(config.topics.at(0).timestamps);
}

TEST_F(Placeholders, LeaveTopicNamesAndTypesAloneEvenThroughAnAlias) {
  const Config config = Config::parse(
      "name: &n ${AGAIN}\ndomain: *n\ntopics:\n  ${UNSET}: &t {type: *n, channels: ${N}}\n"
      "  $${b: {<<: *t, type: '$${ ${'}");
  EXPECT_EQ(config.name, "${STAGE}");
  EXPECT_EQ(config.domain, "${STAGE}");
  EXPECT_EQ(config.topics.at(0).pattern, "${UNSET}");
  EXPECT_EQ(config.topics.at(0).type, "${AGAIN}");
  EXPECT_EQ(config.topics.at(1).pattern, "$${b");
  EXPECT_EQ(config.topics.at(1).type, "$${ ${");
  EXPECT_EQ(config.topics.at(1).channels, 3U);
}

TEST_F(Placeholders, NameTheFileLineCauseAndCure) {
  const std::string with_no_tag =
      " is an unknown tag; remove it. For a value from the environment, write ${NAME} or ${NAME:-default} with no tag";
  const Cases cases{
      {"\ndomain: a-${UNSET}", R"(2: domain: "a-${UNSET}" needs the variable UNSET, which is not set; set it in this )"
                               "process's environment, or give a default, as in ${UNSET:-value}"},
      {"groups: ${STAGE}",
       R"x(1: groups: "prod" is not a whole number; write one from 1 to 16384 (expanded from "${STAGE}"))x"},
      {"groups: 2\ntopics: {a: {group: ${N}}}", R"(2: topics["a"].group: "3" is not one of the 2 groups; write one )"
                                                R"x(from 0 to 1, or raise groups (expanded from "${N}"))x"},
      {"housekeeping_cpus: [${N}, x]", R"(1: housekeeping_cpus: "x" is not a whole number; write one from 0 to 1023)"},
      {"rails:\n- interface: ${UNSET:-}",
       R"(2: rails[0].interface: "" is empty; use a name that `ip link` lists, such )"
       R"x(as eth0 or lo, or leave the key out (expanded from "${UNSET:-}"))x"},
      {"\ndomain: !ENV STAGE", R"(2: domain: "!ENV")" + with_no_tag},
      {"domain: !ENV [STAGE, test]", R"(1: domain: "!ENV")" + with_no_tag},
      {"topics: !include {a: {}}", R"(1: topics: "!include")" + with_no_tag},
      {"name: !!binary cHJvZA==", R"(1: name: "tag:yaml.org,2002:binary")" + with_no_tag},
  };
  for (const auto& [yaml, message] : cases) EXPECT_EQ(refusal(yaml), "f.yaml:" + message);
}

TEST_F(Placeholders, RefuseWhatWouldBeMisread) {
  const Cases cases{{"name: ${STAGE", "never closed"},
                    {"{name: ${UNSET:-a,b}}", "put the whole value in quotes"},
                    {"{name: ${UNSET:-${N}}}", "put each value that has a ${ in quotes"},
                    {"name: ${UNSET:-${N}}", "inside another"},
                    {"name: ${}", "is not a placeholder"},
                    {"name: ${ STAGE }", "is not a placeholder"},
                    {"name: ${STAGE-test}", "is not a placeholder"},
                    {"name: ${STAGE:?why}", "is not a placeholder"},
                    {"name: ${env:STAGE}", "is not a placeholder"},
                    {"name: ${EMPTY}", "which is empty"},
                    {"name: ${LINES}", "has a control character"},
                    {"name: ${LONG}${LONG}", "expands to more than 200 bytes"},
                    {"name: '${N}\xf5'", "is not UTF-8"},
                    {"housekeeping_cpus: ${N}", "A placeholder is always one value"},
                    {"rails: [${YAML}]", "A placeholder is always one value"},
                    {"${STAGE}: 1", "only in values"},
                    {"rails: [{interface: '', subnet: 10.0.0.0/8}]", "is empty"}};
  for (const auto& [yaml, part] : cases) EXPECT_NE(refusal(yaml).find(part), std::string::npos) << refusal(yaml);
}

TEST_F(Placeholders, StandardTagsStillLoad) {
  EXPECT_EQ(refusal("!!map {groups: !!int 4, name: ! a, shared_memory: !!bool true, rails: !!seq [{}]}"), "accepted");
}

TEST_F(Placeholders, PrintedSettingsLoadBackUnexpanded) {
  for (const char* text : {"${STAGE}", "$${STAGE}", "$$${", "${${", "${", "$"}) {
    const Config settings{.domain = text, .topics = {{.pattern = text, .type = text}}};
    const Config loaded = Config::parse(effective_yaml(settings));
    EXPECT_EQ(loaded.domain, text);
    EXPECT_EQ(loaded.topics.at(0).pattern, text);
    EXPECT_EQ(loaded.topics.at(0).type, text);
  }
}

}  // namespace
}  // namespace fanfare
