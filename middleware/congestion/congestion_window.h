// How many packets each stream of one publishing node may have on their way to one rail. The receiving rail works it
// out and gives it as its credit, so it also paces a publisher of release 1.0. docs/congestion.md has the reasoning.
#pragma once

#include <cmath>

#include "middleware/congestion/delay_meter.h"
#include "middleware/congestion/loss_meter.h"

namespace fanfare {

class CongestionWindow {
 public:
  // What the rail's receive queue allows each stream, and how many streams are active on it.
  struct Share {
    uint32_t credit = 0;
    uint32_t streams = 1;
  };

  // `jitter` is how far the path reorders, which delays packets without any queue.
  void on_delay(const DelaySample& sample, Duration jitter, Share share, Instant now);

  // Returns whether it took the sample for congestion.
  bool on_packets(const LossSample& sample, Share share, Instant now);

  double packets() const { return window_; }

  // With less than a packet, how long a stream waits before it is allowed the next. The wait does not follow the queue,
  // so that the queue still paces the streams.
  Duration wait_for_credit() const {
    return std::chrono::duration_cast<Duration>(round_trip_at_cut_ * std::max(1 / window_ - 1, 0.0));
  }

  // Whether the network, and not either host, limits what arrives.
  bool is_congested(uint32_t credit, Instant now) const { return has_queue(now) || (cuts_ > 1 && window_ < credit); }

  // Whether it may be, on less evidence.
  bool is_in_doubt() const;

  // With the queue that stands on the path. Zero until it is measured.
  Duration round_trip() const { return least_round_trip() + queue_; }

  // Whether a stream should measure the round trip now. It says so to one stream in each round trip.
  bool claim_measurement(Instant now);

  // Behind a deep queue, rounds take so long that the chance of the first overflow would decide the shares for many
  // seconds. But one rail sees all its windows, and those that show the same queue share a port, so this moves them a
  // part of the way to their mean. Their sum stays. Call it every kLevellingGap.
  template <typename Rows>
  static void level(Rows& rows, Instant now) {
    double count = 0;
    double packets = 0;
    double queue = 0;
    for (const auto& row : rows) {
      if (!row.window.competes(now)) continue;
      ++count;
      queue += static_cast<double>(row.window.queue_.count());
    }
    if (count < 2) return;
    const auto is_alike = [usual = queue / count, now](const CongestionWindow& window) {
      return window.competes(now) && std::abs(static_cast<double>(window.queue_.count()) - usual) < usual / 4;
    };
    count = 0;
    for (const auto& row : rows) {
      if (!is_alike(row.window)) continue;
      ++count;
      packets += row.window.window_;
    }
    for (auto& row : rows) {
      if (is_alike(row.window)) row.window.window_ += (packets / count - row.window.window_) / 8;
    }
  }
  static constexpr Duration kLevellingGap = std::chrono::milliseconds{100};

 private:
  static constexpr double kOpen = 1 << 20;

  Duration least_round_trip() const;
  Duration tolerated_queue() const;
  bool has_queue(Instant now) const;
  bool competes(Instant now) const { return cuts_ > 0 && !recovering_ && has_queue(now); }
  double cut_for(const LossSample& sample, uint32_t credit, Instant now);
  void limit_to(double packets, Share share);
  void end_recovery(const DelaySample& sample, Share share, Instant now);
  void start_round(double packets, Instant now);
  void grow(Instant now);

  double window_ = kOpen;

  // A round is a window of packets, and at least a round trip. The losses in the one after a cut are the old window's,
  // so that one ends early with the answer to a status that gave the new window.
  double round_packets_ = 0;
  double round_lost_ = 0;
  double round_length_ = 0;
  Instant round_began_;
  bool recovering_ = false;
  uint32_t clean_rounds_ = 0;

  double excess_loss_ = 0;  // Packets lost beyond what random loss explains: a cumulative sum.
  uint32_t cuts_ = 0;       // Since the path was last calm.
  Instant calm_at_;
  Duration round_trip_at_cut_{};
  Instant heavy_loss_at_ = Instant::min();
  Instant bottleneck_until_;  // Till then, any loss is congestion.

  Duration least_ = Duration::max();  // Of the round trips of this period, and of the last.
  Duration earlier_least_ = Duration::max();
  Instant period_ends_;
  Duration latest_queue_{};
  Duration queue_{};  // The lesser of the last two.
  Instant measured_at_;
  Instant claimed_at_;
};

}  // namespace fanfare
