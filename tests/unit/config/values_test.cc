#include <fanfare/config.h>
#include <gtest/gtest.h>

#include <array>

#include "config/text.h"
#include "config/units.h"

namespace fanfare {
namespace {

using namespace std::chrono_literals;

TEST(Units, ReadsQuantities) {
  EXPECT_EQ(parse_size("64KiB"), 65'536U);
  EXPECT_EQ(parse_size("1.5 MB"), 1'500'000U);
  EXPECT_EQ(parse_rate("2GiB/s"), 2U << 30);
  EXPECT_EQ(parse_duration("0.3s"), 300ms);
  EXPECT_EQ(parse_duration("20µs"), 20us);
  EXPECT_EQ(parse_duration("2m"), 120s);
  EXPECT_EQ(parse_duration("never"), kNever);
  EXPECT_EQ(parse_integer("010", 0, 99), 10U);
  EXPECT_EQ(parse_integer("0xFF", 0, 255), 255U);
}

TEST(Units, RefusesWhatIsAmbiguousOrTooLarge) {
  for (const char* size :
       {"", "8", "8M", "8Mb", "-1KiB", "1,5MiB", "1.2.3B", "1e3B", "MiB", "8MiB/s", "9999999999GiB"}) {
    EXPECT_THROW(parse_size(size), ConfigError) << size;
  }
  for (const char* integer : {"", "0x", "-1", "1.0", "1 ", "18446744073709551616"}) {
    EXPECT_THROW(parse_integer(integer, 0, UINT64_MAX), ConfigError) << integer;
  }
  EXPECT_THROW(parse_duration("9999999h"), ConfigError);
}

TEST(Units, WritesTheLargestExactUnit) {
  EXPECT_EQ(format_size(3 << 20), "3MiB");
  EXPECT_EQ(format_size(1'000'000), "1000000B");
  EXPECT_EQ(format_rate(1024), "1KiB/s");
  EXPECT_EQ(format_duration(1500ms), "1500ms");
  EXPECT_EQ(format_hex(0x1234567, 8), "0x01234567");
}

TEST(Text, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("café 温度 \\"), "café 温度 \\");
  EXPECT_EQ(printable("\x1b[2J\r\n\x7f"), R"(\x1b[2J\x0d\x0a\x7f)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), R"(\xe2\x80\xae)");
  EXPECT_EQ(printable("\xe9x\xc0\x80\xed\xa0\x80\xe2\x82"), R"(\xe9x\xc0\x80\xed\xa0\x80\xe2\x82)");
  EXPECT_EQ(in_quotes(std::string(500, 'a')), '"' + std::string(80, 'a') + "...\"");
}

TEST(Text, SuggestsOnlyWordsThatAreClose) {
  const std::array<std::string_view, 3> words{"groups", "housekeeping_cpus", "qkey"};
  EXPECT_EQ(nearest("Q_Key", words), "qkey");
  EXPECT_EQ(nearest("gorups", words), "groups");
  EXPECT_EQ(nearest("housekeeping", words), "housekeeping_cpus");
  EXPECT_EQ(nearest("banana", words), "");
}

}  // namespace
}  // namespace fanfare
