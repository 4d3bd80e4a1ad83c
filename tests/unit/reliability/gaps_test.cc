#include "middleware/reliability/gaps.h"

#include <gtest/gtest.h>

namespace fanfare {
namespace {

constexpr Instant kStart{1s};

TEST(Gaps, GrowOverAnAdjacentHoleOfTheSameAgeAndCause) {
  Gaps gaps;
  gaps.add({0, 8}, kStart);
  gaps.add({8, 16}, kStart + 100us);
  ASSERT_EQ(gaps.size(), 1U);
  EXPECT_EQ(gaps.front().range.end, 16U);
}

TEST(Gaps, KeepEachHolesCause) {
  Gaps gaps;
  gaps.add({0, 8}, kStart, false);
  gaps.add({8, 16}, kStart, true);
  gaps.add({16, 24}, kStart, false);
  ASSERT_EQ(gaps.size(), 3U);
  EXPECT_FALSE(gaps[0].dropped_here);
  EXPECT_TRUE(gaps[1].dropped_here);
  EXPECT_FALSE(gaps[2].dropped_here);
}

TEST(Gaps, GiveALaterHoleItsOwnAge) {
  Gaps gaps;
  gaps.add({0, 8}, kStart);
  gaps.add({8, 16}, kStart + 1ms);
  ASSERT_EQ(gaps.size(), 2U);
  EXPECT_EQ(gaps.next(8)->noticed_at, kStart + 1ms);
  EXPECT_EQ(gaps.next(16), nullptr);
}

}  // namespace
}  // namespace fanfare
