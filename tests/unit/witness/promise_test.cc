// A soak proves nothing unless its checker can fail.
#include "tests/support/witness/promise.h"

#include <gtest/gtest.h>

#include <vector>

namespace fanfare::soak {
namespace {

constexpr uint64_t kStream = 7;
constexpr uint64_t kSeed = 11;

std::vector<std::byte> bytes_of(uint64_t sequence, uint64_t seed = kSeed) {
  const Payload payload{seed, sequence};
  std::vector<std::byte> bytes(payload.size());
  payload.write(bytes);
  return bytes;
}

class AfterMessageOne : public testing::Test {
 protected:
  AfterMessageOne() {
    event(EventKind::kStreamStarted, 1);
    message(1);
  }

  void message(uint64_t sequence) { promise.on_message(kStream, sequence, bytes_of(sequence)); }

  void event(EventKind kind, uint64_t sequence, uint64_t count = 0) {
    promise.on_event(
        {.kind = kind, .stream = kStream, .sequence = sequence, .count = count, .cause = LossCause::kNetwork});
  }

  Promise promise;
};

TEST_F(AfterMessageOne, AcceptsReportedLossAndAReturn) {
  event(EventKind::kLoss, 2, 3);
  message(5);
  event(EventKind::kStreamVanished, 6);
  event(EventKind::kStreamStarted, 6);
  message(6);
  event(EventKind::kStreamEnded, 7);
  EXPECT_EQ(promise.seed(kStream), kSeed);
}

TEST_F(AfterMessageOne, RefusesDuplicatesAndHoles) {
  EXPECT_THROW(message(1), BrokenPromise);
  EXPECT_THROW(message(3), BrokenPromise);
  EXPECT_THROW(event(EventKind::kLoss, 1, 2), BrokenPromise);
  EXPECT_THROW(event(EventKind::kStreamEnded, 3), BrokenPromise);
  EXPECT_THROW(event(EventKind::kStreamStarted, 2), BrokenPromise);
}

TEST_F(AfterMessageOne, RefusesWrongBytes) {
  auto damaged = bytes_of(2);
  damaged.back() ^= std::byte{1};
  EXPECT_THROW(promise.on_message(kStream, 2, damaged), BrokenPromise);
  EXPECT_THROW(promise.on_message(kStream, 2, bytes_of(3)), BrokenPromise);
  EXPECT_THROW(promise.on_message(kStream, 2, bytes_of(2, kSeed + 2)), BrokenPromise);
}

TEST_F(AfterMessageOne, RefusesAHoleHiddenByAVanishing) {
  event(EventKind::kStreamVanished, 2);
  EXPECT_THROW(message(2), BrokenPromise);
  EXPECT_THROW(event(EventKind::kStreamStarted, 9), BrokenPromise);
}

}  // namespace
}  // namespace fanfare::soak
