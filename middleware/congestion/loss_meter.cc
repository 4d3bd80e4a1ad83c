#include "middleware/congestion/loss_meter.h"

#include <algorithm>
#include <utility>

namespace fanfare {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestReorderWindow = 50us;
constexpr Duration kReorderHalfLife = 1s;

// Waiting for more than a round trip delays a real repair more than a needless one would cost. Short paths get this.
constexpr Duration kAffordableWait = 1ms;

}  // namespace

void LossMeter::on_late(uint32_t number, Duration round_trip, Instant now) {
  ++sample_.reordered;
  late_at_ = now;
  if (wire::distance(old_from_, number) > 0) {
    uint32_t& holes = wire::distance(young_from_, number) > 0 ? young_holes_ : old_holes_;
    holes -= std::min(holes, 1U);
  } else if (has_lost_ && now >= grown_at_ + reorder_window_) {
    // One early packet makes many look late, so the window doubles once for all that it called lost.
    has_lost_ = false;
    grown_at_ = now;
    reorder_window_ = std::clamp(2 * reorder_window_, kShortestReorderWindow, std::max(round_trip, kAffordableWait));
  }
}

LossSample LossMeter::take(uint32_t number, Instant now) {
  if (reorder_window_ != Duration{} && now >= late_at_ + kReorderHalfLife) {
    const auto halvings = std::min<int64_t>((now - late_at_) / kReorderHalfLife, 32);
    reorder_window_ /= int64_t{1} << halvings;
    if (reorder_window_ < kShortestReorderWindow) reorder_window_ = {};
    late_at_ = now;
  }
  if (now >= aged_at_ + reorder_window_ / 2) {
    aged_at_ = now;
    uint32_t lost = std::exchange(old_holes_, std::exchange(young_holes_, 0));
    old_from_ = std::exchange(young_from_, number);
    if (reorder_window_ == Duration{}) {
      lost += std::exchange(old_holes_, 0);
      old_from_ = number;
    }
    has_lost_ |= lost > 0;
    sample_.lost += lost;
    sample_.packets += old_from_ - std::exchange(sampled_to_, old_from_);
  }
  return std::exchange(sample_, {});
}

}  // namespace fanfare
