#include "tools/cli/framing.h"

#include <fanfare/error.h>
#include <gtest/gtest.h>

namespace fanfare::cli {
namespace {

using namespace std::string_literals;
using Messages = std::vector<std::string>;

// A pipe may cut its bytes anywhere, so each case is read in pieces of several sizes.
void expect_split(Format format, std::string_view file, const Messages& expected, size_t leftover = 0) {
  for (const size_t piece : {1, 2, 3, 1 << 20}) {
    Splitter splitter{format};
    Messages messages;
    std::string_view rest = file;
    for (size_t size = 1; size > 0; rest.remove_prefix(size)) {
      const std::span<char> space = splitter.space();
      size = rest.copy(space.data(), std::min(piece, space.size()));
      splitter.commit(size);
      while (const auto message = splitter.next()) messages.emplace_back(*message);
    }
    EXPECT_EQ(messages, expected) << "in pieces of " << piece;
    EXPECT_EQ(splitter.leftover(), leftover);
  }
}

TEST(Framing, SplitsLinesAndTouchesNoOtherByte) {
  expect_split(Format::kLines, "", {});
  expect_split(Format::kLines, "\n", {""});
  expect_split(Format::kLines, "a\r\n\n\0\xff\nlast"s, {"a\r", "", "\0\xff"s, "last"});
  expect_split(Format::kLines, "a\n" + std::string(70'000, 'x') + "\nb\n", {"a", std::string(70'000, 'x'), "b"});
}

TEST(Framing, SplitsByBigEndianLength) {
  const std::string longest(65'535, '\n');
  expect_split(Format::kU16, "\0\2hi\0\0\xff\xff"s + longest, {"hi", "", longest});
  expect_split(Format::kU16, "\0\1a\0"s, {"a"}, 1);
  expect_split(Format::kU16, "\0\1a\1\0xyz"s, {"a"}, 5);
}

TEST(Framing, TakesAWholeFileEvenAnEmptyOne) {
  expect_split(Format::kWhole, "", {""});
  expect_split(Format::kWhole, "a\nb\n", {"a\nb\n"});
}

TEST(Framing, WritesWhatItSplits) {
  std::string output;
  append_framed(Format::kLines, "a", output);
  append_framed(Format::kWhole, "b", output);
  append_framed(Format::kU16, std::string(258, 'c'), output);
  EXPECT_EQ(output, "a\nb\1\2" + std::string(258, 'c'));
  EXPECT_THROW(append_framed(Format::kU16, std::string(65'536, 'x'), output), Error);
}

}  // namespace
}  // namespace fanfare::cli
