// On which of this node's rails one peer is heard. Silence is counted in announcements that arrived on other rails, not
// in time, so a peer that pauses or exits, or a pause of this node's own, never looks like a dead rail.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "middleware/directory/encode.h"

namespace fanfare::directory {

class Hearing {
 public:
  // The peer's rail at the other end of one of ours.
  struct FarEnd {
    uint32_t rail = 0;
    uint32_t packet_size = 0;

    friend bool operator==(const FarEnd&, const FarEnd&) = default;
  };

  explicit Hearing(size_t rail_count) : rails_(rail_count) {}

  // Returns whether the part shows a new far end.
  bool on_part(size_t rail, const PartHeader& header, Instant now) {
    peer_rail_count_ = header.rail_count;
    if (header.round > round_) {
      round_ = header.round;
      for (Rail& each : rails_) miss(each, now);
    }
    const FarEnd far_end{header.rail, header.packet_size};
    const bool is_new = rails_[rail].far_end != far_end;
    rails_[rail] = {.far_end = far_end};
    return is_new;
  }

  // From when the rail counts as silent, if nothing more arrives on it.
  Instant silent_from(size_t rail) const {
    // A peer with fewer rails is expected only on those of ours where it has been heard.
    const bool expected = rails_[rail].far_end || peer_rail_count_ >= rails_.size();
    return expected ? rails_[rail].silent_from : kEndOfTime;
  }

  std::optional<FarEnd> far_end(size_t rail) const { return rails_[rail].far_end; }

  // Whether the latest round has come on the rail, or the one before it.
  bool is_current(size_t rail) const { return rails_[rail].missed <= 1; }

 private:
  static constexpr uint32_t kMissedRounds = 3;
  static constexpr Duration kShortestSilence = std::chrono::milliseconds{1500};  // Queries bring rounds close together.
  static constexpr Duration kRailSkew = std::chrono::milliseconds{100};

  struct Rail {
    std::optional<FarEnd> far_end;
    uint32_t missed = 0;
    Instant first_missed_at;
    Instant silent_from = kEndOfTime;
  };

  static void miss(Rail& rail, Instant now) {
    if (rail.missed++ == 0) rail.first_missed_at = now;
    if (rail.missed >= kMissedRounds && now - rail.first_missed_at >= kShortestSilence) {
      rail.silent_from = std::min(rail.silent_from, now + kRailSkew);
    }
  }

  std::vector<Rail> rails_;
  uint64_t round_ = 0;
  size_t peer_rail_count_ = 0;
};

}  // namespace fanfare::directory
