#include <fanfare/segment.h>
#include <gtest/gtest.h>

#include <boost/locale/utf.hpp>
#include <iterator>
#include <random>

#include "config/pattern.h"

namespace fanfare {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

template <typename Action>
std::string refusal(Action action, const std::string& text) {
  try {
    action(text);
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "accepted";
}

// Programs of different releases meet only if these never change. docs/topics.md lists them.
TEST(Segment, MatchesThePublishedSpellings) {
  const Cases cases{{"ES H4", "ES%20H4"},
                    {"BRK.B", "BRK%2EB"},
                    {".SPX", "%2ESPX"},
                    {"*", "%2A"},
                    {"5%", "5%25"},
                    {"", "%"},
                    {"EUR/USD", "EUR/USD"},
                    {"温度", "温度"},
                    {"a\u00a0#", "a%C2%A0%23"},
                    {{"\0\xff", 2}, "%00%FF"},
                    {"\xe6\xb8.", "%E6%B8%2E"}};
  for (const auto& [symbol, segment] : cases) {
    EXPECT_EQ(escape_segment(symbol), segment);
    EXPECT_EQ(unescape_segment(segment), symbol);
  }
}

TEST(Segment, EscapesExactlyThePublishedCharacters) {
  using Ranges = std::vector<std::pair<uint32_t, uint32_t>>;
  Ranges escaped;
  for (uint32_t code = 0; code < 0x11000; ++code) {
    if (!boost::locale::utf::is_valid_codepoint(code)) continue;
    std::string character;
    boost::locale::utf::utf_traits<char>::encode(code, std::back_inserter(character));
    if (escape_segment(character) == character) continue;
    if (escaped.empty() || escaped.back().second + 1 != code) escaped.emplace_back(code, code);
    escaped.back().second = code;
  }
  const Ranges published{{0, ' '},         {'#', '#'},       {'%', '%'},       {'*', '*'},       {'.', '.'},
                         {0x7f, 0xa0},     {0x1680, 0x1680}, {0x2000, 0x200b}, {0x200e, 0x200f}, {0x2028, 0x202f},
                         {0x205f, 0x205f}, {0x2066, 0x2069}, {0x3000, 0x3000}, {0xfeff, 0xfeff}};
  EXPECT_EQ(escaped, published);
}

TEST(Segment, AnyBytesBecomeOneSegmentAndComeBack) {
  std::mt19937 random{1};
  for (int i = 0; i < 5000; ++i) {
    std::string symbol(random() % 66, '\0');
    for (char& byte : symbol) byte = static_cast<char>(random());
    const std::string segment = escape_segment(symbol);
    ASSERT_EQ(refusal(check_topic, "a." + segment), "accepted");
    ASSERT_TRUE(matches("a.*", "a." + segment));
    ASSERT_EQ(unescape_segment(segment), symbol);
  }
}

TEST(Segment, RefusesWhatNoTopicCouldHold) {
  EXPECT_EQ(escape_segment(std::string(197, 'a') + '.').size(), 200U);
  EXPECT_NE(refusal(escape_segment, std::string(198, 'a') + '.').find("200 bytes once"), std::string::npos);
}

TEST(Segment, UnescapesOnlyWhatEscapingGives) {
  const Cases cases{{"5%", "a % is written %25"},      {"%2", "two hexadecimal digits"},
                    {"%2G", "two hexadecimal digits"}, {"%-1", "two hexadecimal digits"},
                    {"%2e", R"(write "%2E")"},         {"%41", R"(write "A")"},
                    {"a b", R"(write "a%20b")"},       {"", R"(write "%")"},
                    {"md.a", "more than one segment"}};
  for (const auto& [segment, part] : cases) {
    EXPECT_NE(refusal(unescape_segment, segment).find(part), std::string::npos) << refusal(unescape_segment, segment);
  }
}

TEST(Segment, ARefusedNameIsSpelledOut) {
  const Cases cases{{"md.ES H4.bid", "md.ES%20H4.bid"},
                    {"md..SPX", "md.%2ESPX"},
                    {".SPX.a b", "%2ESPX.a%20b"},
                    {"md.BP.", "md.BP%2E"},
                    {"md.*", "md.%2A"},
                    {"a%20b.5% c", "a%20b.5%25%20c"},
                    {"..", "%2E%2E"},
                    {"a\r", "a%0D"}};
  for (const auto& [name, spelling] : cases) {
    const std::string message = refusal(check_topic, name);
    EXPECT_NE(message.find("write \"" + spelling + '"'), std::string::npos) << message;
  }
  EXPECT_NE(refusal(check_pattern, "md.*.ES H4").find(R"(write "md.*.ES%20H4")"), std::string::npos);
  EXPECT_TRUE(refusal(check_topic, std::string(100, ' ')).ends_with("it would be longer than 200 bytes"));
  EXPECT_NE(hint_for_dotted_symbol("md.*.bid", "md.BRK.B.bid").find(R"("md.BRK%2EB.bid")"), std::string::npos);
  EXPECT_EQ(hint_for_dotted_symbol("fx.*", "md.BRK.B"), "");
}

}  // namespace
}  // namespace fanfare
