// The unread parts of a window that came as repairs. Its rail adds them, and the subscriber looks them up.
#pragma once

#include <algorithm>
#include <array>

#include "middleware/sync/shared.h"
#include "middleware/wire/packets.h"

namespace fanfare {

class RepairLog {
 public:
  static constexpr size_t kCapacity = 128;

  // Call before the bytes are published. When the log is full, its last range grows over what lies between.
  void add(Range range, Position consumed) {
    const uint64_t end = end_.get();
    uint64_t first = first_.get();
    while (first != end && at(first).end.get() <= consumed) ++first;
    first_.update(first);
    if (Entry& last = at(end - 1); first != end && (end - first == kCapacity || last.end.get() == range.begin)) {
      last.begin.update(std::min(last.begin.get(), range.begin));
      last.end.update(std::max(last.end.get(), range.end));
      return;
    }
    at(end).begin.set(range.begin);
    at(end).end.set(range.end);
    end_.set(end + 1);
  }

  // For a range that is not consumed yet.
  bool overlaps(Range range) const {
    for (uint64_t index = first_.get(), end = end_.get(); index < end; ++index) {
      const Entry& entry = entries_[index % kCapacity];
      // An entry is reused only after `first_` has passed it.
      if (entry.begin.get() < range.end && range.begin < entry.end.get() && index >= first_.get()) return true;
    }
    return false;
  }

 private:
  struct Entry {
    Shared<Position> begin;
    Shared<Position> end;
  };

  Entry& at(uint64_t index) { return entries_[index % kCapacity]; }

  std::array<Entry, kCapacity> entries_;
  Shared<uint64_t> first_;
  Shared<uint64_t> end_;
};

}  // namespace fanfare
