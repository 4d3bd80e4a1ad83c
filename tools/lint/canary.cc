// Lint must find the bug here, or it has gone blind.
#include <gtest/gtest.h>

#include <string>
#include <utility>

TEST(Canary, UsesAStringAfterMovingIt) {
  std::string first = "text";
  const std::string second = std::move(first);
  EXPECT_EQ(first.size(), second.size());
}
