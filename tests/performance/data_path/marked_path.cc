// Runs under callgrind, and labels the stretches of the data path that instructions.py adds up.
#include <valgrind/callgrind.h>

#include "tests/performance/data_path/pair.h"

namespace {

constexpr size_t kLoneMessages = 9;
constexpr size_t kBurst = 512;
constexpr size_t kBursts = 8;

}  // namespace

int main() {
  using fanfare::Message;
  using fanfare::Send;
  fanfare::testing::Pair pair{false};
  bool published = pair.exchange(kBurst);
  pair.stop_time();
  CALLGRIND_START_INSTRUMENTATION;

  for (size_t i = 0; i < kLoneMessages; ++i) {
    CALLGRIND_DUMP_STATS_AT("before publish");
    published &= pair.publisher.publish(pair.message) == fanfare::Status::kOk;
    while (pair.subscriber.poll([](const Message&) { CALLGRIND_DUMP_STATS_AT("handler"); }) == 0) {
    }
  }
  for (size_t burst = 0; burst < kBursts; ++burst) {
    CALLGRIND_DUMP_STATS_AT("before burst");
    for (size_t i = 1; i <= kBurst; ++i) {
      published &= pair.publisher.publish(pair.message, i < kBurst ? Send::kMore : Send::kNow) == fanfare::Status::kOk;
    }
    CALLGRIND_DUMP_STATS_AT("burst sent");
    for (size_t delivered = 0; delivered < kBurst;) delivered += pair.subscriber.poll([](const Message&) {});
    pair.tick();
    CALLGRIND_DUMP_STATS_AT("burst delivered");
  }
  CALLGRIND_STOP_INSTRUMENTATION;
  return published ? 0 : 1;
}
