// Counts one stream's packets and losses on one rail, by packet number, and learns how long a missing packet may still
// turn up. A packet that comes in order costs it nothing.
#pragma once

#include "middleware/wire/packets.h"
#include "transport/clock.h"

namespace fanfare {

struct LossSample {
  uint32_t packets = 0;  // Including the lost ones.
  uint32_t lost = 0;
  uint32_t reordered = 0;
  bool made_good = false;  // By another rail, so that the losses cost no repairs.
};

class LossMeter {
 public:
  void start_from(uint32_t number) { sampled_to_ = young_from_ = old_from_ = number; }

  // The latest packet number has jumped over this many.
  void on_holes(uint32_t count) { young_holes_ += count; }

  // A packet has come after one with a higher number.
  void on_late(uint32_t number, Duration round_trip, Instant now);

  // Unicast repairs have no numbers.
  void on_repair() { ++sample_.packets; }
  void on_lost_repairs(uint32_t count) { sample_.lost += count; }

  // What has been settled since the last call. `number` is the latest packet number.
  LossSample take(uint32_t number, Instant now);

  // How long a hole must last before it counts as a loss. Zero on a path that keeps packets in order.
  Duration reorder_window() const { return reorder_window_; }

 private:
  // Holes age in two generations, each at least half the reorder window long.
  uint32_t young_holes_ = 0;
  uint32_t old_holes_ = 0;
  uint32_t young_from_ = 0;  // Each generation's numbers follow this one.
  uint32_t old_from_ = 0;
  Instant aged_at_;

  uint32_t sampled_to_ = 0;
  LossSample sample_;
  bool has_lost_ = false;  // Since the window last grew.
  Duration reorder_window_{};
  Instant grown_at_;
  Instant late_at_;
};

}  // namespace fanfare
