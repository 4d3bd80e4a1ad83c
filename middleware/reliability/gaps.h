// The holes in what one rail has received of a stream, in order.
#pragma once

#include <vector>

#include "middleware/reliability/timing.h"
#include "middleware/wire/packets.h"

namespace fanfare {

struct Gap {
  Range range;
  Mark resume;  // The first record known to start between this gap and the next. Sequence 0 if none is.
  Instant noticed_at;
  Instant asked_at;
  Duration backoff{};  // The least wait before it is asked for again.
  uint32_t asks = 0;
  bool dropped_here = false;  // The data may have reached this node, which had no room for it.
};

class Gaps {
 public:
  static constexpr size_t kCapacity = 1024;

  Gaps() { gaps_.reserve(kCapacity); }

  bool empty() const { return gaps_.empty(); }
  size_t size() const { return gaps_.size(); }
  Gap& operator[](size_t index) { return gaps_[index]; }
  const Gap& front() const { return gaps_.front(); }
  const Gap& back() const { return gaps_.back(); }

  // The first gap that ends after `position`, or null.
  const Gap* next(Position position) const {
    const size_t index = first_after(position);
    return index < gaps_.size() ? &gaps_[index] : nullptr;
  }

  // Adds a hole after all others. If there are too many, the last one grows over it, forgetting what lay between.
  void add(Range range, Instant now, bool dropped_here = false);

  void mark_all_dropped_here();

  // Remembers a record that has arrived whole or in part, from which delivery could resume.
  void add_resume_point(Mark record);

  // Calls `on_filled(piece, gap)` for each piece of `range` that was missing.
  template <typename OnFilled>
  void fill(Range range, OnFilled&& on_filled) {
    for (size_t index = first_after(range.begin); index < gaps_.size() && gaps_[index].range.begin < range.end;) {
      const Gap gap = gaps_[index];
      const Range piece{std::max(range.begin, gap.range.begin), std::min(range.end, gap.range.end)};
      if (!remove(index, piece)) return;
      on_filled(piece, gap);
      index = first_after(piece.end);
    }
  }

  // Cuts a gap in two. Returns false if there are too many.
  bool split(size_t index, Position at);

  void drop_before(Position position);

  // The first known record after the first gap. Sequence 0 if there is none.
  Mark resume() const;

 private:
  size_t first_after(Position position) const;
  bool remove(size_t index, Range piece);

  std::vector<Gap> gaps_;
};

}  // namespace fanfare
