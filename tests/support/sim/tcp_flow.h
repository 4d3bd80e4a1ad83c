// A bulk TCP flow through one port's bottleneck, under Reno's rules and with selective acknowledgements.
#pragma once

#include "tests/support/sim/network.h"

namespace fanfare::sim {

class TcpFlow final : Task {
 public:
  TcpFlow(Scheduler& scheduler, Port& to) : scheduler_(scheduler), to_(to) {
    scheduler_.wake_by(*this, scheduler_.now());
  }

  uint64_t delivered_bytes() const { return delivered_ * kSegmentBytes; }

 private:
  static constexpr size_t kSegmentBytes = 1538;

  struct Segment {
    Instant known_at;  // When the sender learns what became of it.
    uint64_t number;
    bool lost;
  };

  void run() override {
    for (; !flight_.empty() && flight_.front().known_at <= scheduler_.now(); flight_.pop_front()) {
      const Segment& segment = flight_.front();
      delivered_ += segment.lost ? 0 : 1;
      if (segment.number < recovery_ends_) continue;
      if (segment.lost) {
        window_ = threshold_ = std::max(window_ / 2, 2.0);
        recovery_ends_ = sent_;
      } else {
        window_ += window_ < threshold_ ? 1 : 1 / window_;
      }
    }
    while (static_cast<double>(flight_.size() + 1) <= window_) {
      const bool lost = !to_.cross_bottleneck(kSegmentBytes);
      // Without some jitter, one flow's packets could always come just as the queue has room.
      const Duration back =
          4 * to_.link.delay + random_.between(0ns, Duration{2 * kSegmentBytes * 8000 / to_.link.bottleneck.megabits});
      flight_.push_back({to_.bottleneck_free_at() + back, sent_++, lost});
    }
    scheduler_.wake_by(*this, flight_.front().known_at);
  }

  Scheduler& scheduler_;
  Port& to_;
  Random random_{1};
  std::deque<Segment> flight_;
  double window_ = 10;
  double threshold_ = 1e9;
  uint64_t sent_ = 0;
  uint64_t delivered_ = 0;
  uint64_t recovery_ends_ = 0;
};

}  // namespace fanfare::sim
