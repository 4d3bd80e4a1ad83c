#include "middleware/reliability/gaps.h"

#include <algorithm>

namespace fanfare {
namespace {

constexpr Duration kSameAge = 500us;

}  // namespace

void Gaps::add(Range range, Instant now, bool dropped_here) {
  // Half the table is kept for splitting, so that repairs always find room.
  const bool crowded = gaps_.size() >= kCapacity / 2;
  // A gap's age says how long another rail has had to fill it, so a new gap does not inherit an old one's.
  const bool continues = !empty() && back().range.end == range.begin && back().asks == 0 &&
                         back().dropped_here == dropped_here && (dropped_here || now < back().noticed_at + kSameAge);
  if (crowded || continues) {
    gaps_.back().range.end = range.end;
    gaps_.back().resume = {};
  } else {
    gaps_.push_back({.range = range, .noticed_at = now, .dropped_here = dropped_here});
  }
}

void Gaps::mark_all_dropped_here() {
  for (Gap& gap : gaps_) gap.dropped_here = true;
}

void Gaps::add_resume_point(Mark record) {
  const size_t next = first_after(record.position);
  if (next == 0 || (next < gaps_.size() && gaps_[next].range.begin <= record.position)) return;
  Mark& resume = gaps_[next - 1].resume;
  if (resume.sequence == 0 || record.position < resume.position) resume = record;
}

size_t Gaps::first_after(Position position) const {
  const auto ends_before = [position](const Gap& gap) { return gap.range.end <= position; };
  return std::partition_point(gaps_.begin(), gaps_.end(), ends_before) - gaps_.begin();
}

bool Gaps::split(size_t index, Position at) {
  if (gaps_.size() == kCapacity) return false;
  Gap first = gaps_[index];
  first.range.end = at;
  first.resume = {};
  gaps_[index].range.begin = at;
  gaps_.insert(gaps_.begin() + static_cast<ptrdiff_t>(index), first);
  return true;
}

bool Gaps::remove(size_t index, Range piece) {
  const Gap gap = gaps_[index];
  if (piece.begin > gap.range.begin && piece.end < gap.range.end) {
    if (!split(index, piece.begin)) return false;
    gaps_[index + 1].range.begin = piece.end;
  } else if (piece.begin > gap.range.begin) {
    gaps_[index].range.end = piece.begin;
  } else if (piece.end < gap.range.end) {
    gaps_[index].range.begin = piece.end;
  } else {
    if (index > 0 && gaps_[index - 1].resume.sequence == 0) gaps_[index - 1].resume = gap.resume;
    gaps_.erase(gaps_.begin() + static_cast<ptrdiff_t>(index));
  }
  return true;
}

void Gaps::drop_before(Position position) {
  gaps_.erase(gaps_.begin(), gaps_.begin() + static_cast<ptrdiff_t>(first_after(position)));
  if (!gaps_.empty()) gaps_.front().range.begin = std::max(gaps_.front().range.begin, position);
}

Mark Gaps::resume() const {
  const auto known = std::find_if(gaps_.begin(), gaps_.end(), [](const Gap& gap) { return gap.resume.sequence != 0; });
  return known != gaps_.end() ? known->resume : Mark{};
}

}  // namespace fanfare
