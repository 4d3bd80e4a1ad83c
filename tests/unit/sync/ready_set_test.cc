#include "middleware/sync/ready_set.h"

#include <gtest/gtest.h>

#include <set>
#include <thread>

namespace fanfare {
namespace {

TEST(ReadySet, MissesNothingThatOtherThreadsAdd) {
  ReadySet ready;
  const auto add_from = [&](size_t first) {
    for (size_t slot = first; slot < limits::kStreams; slot += 2) ready.add(slot);
  };
  std::thread even{add_from, 0};
  std::thread odd{add_from, 1};
  std::multiset<size_t> taken;
  const auto take = [&] { ready.take([&](size_t slot) { taken.insert(slot); }); };
  while (taken.size() < limits::kStreams / 2) take();
  even.join();
  odd.join();
  take();
  EXPECT_EQ(taken.size(), limits::kStreams);
  EXPECT_EQ(std::set(taken.begin(), taken.end()).size(), limits::kStreams);
  EXPECT_TRUE(ready.empty());
}

}  // namespace
}  // namespace fanfare
