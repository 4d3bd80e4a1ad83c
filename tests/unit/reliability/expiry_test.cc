#include "middleware/timeliness/expiry.h"

#include <gtest/gtest.h>

namespace fanfare {
namespace {

using namespace std::chrono_literals;

constexpr Instant kNow{1h};

TEST(Expiry, IsNeverEarlyAndAtMostAThirtySecondLate) {
  Expiry expiry{32ms, 0};
  for (int64_t tick = 1; tick <= 1000; ++tick) {
    const auto expired = static_cast<int64_t>(expiry.advance(tick, kNow + tick * 100us));
    EXPECT_LE(expired, std::max<int64_t>(tick - 320, 0));
    EXPECT_GE(expired, tick - 331);
  }
}

}  // namespace
}  // namespace fanfare
