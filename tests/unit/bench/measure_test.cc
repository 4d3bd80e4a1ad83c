#include "tools/bench/measure.h"

#include <gtest/gtest.h>

#include <deque>

namespace fanfare::bench {
namespace {

// It answers a request only once the next has been sent, so each round trip outlasts any patience.
class DistantLink {
 public:
  static constexpr bool kReliable = false;

  bool send(Bytes message, bool /*more*/) {
    Stamp stamp = pattern_.read(message);
    if (stamp.kind == Stamp::kCount) {
      ++counted_;
      return true;
    }
    if (++requests_ > 100) throw std::runtime_error{"it takes no answer"};
    stamp.value = counted_;
    answers_.push_back(stamp);
    return true;
  }

  void poll(auto&& on_message) {
    for (; answers_.size() > 1; answers_.pop_front()) on_message(pattern_.write(answers_.front(), Plan{}.size));
  }

 private:
  Pattern pattern_;
  std::deque<Stamp> answers_;
  uint64_t counted_ = 0;
  int requests_ = 0;
};

TEST(Endpoint, StartsAndTalliesOverALinkThatIsSlowerThanItsRepeats) {
  DistantLink link;
  const Plan plan{.round_trip = false, .paced = false, .duration = 100ms, .warm_up = {}};
  const Throughput throughput = Endpoint{link, plan}.measure().throughput.value();
  EXPECT_EQ(throughput.delivered, throughput.sent);
}

}  // namespace
}  // namespace fanfare::bench
