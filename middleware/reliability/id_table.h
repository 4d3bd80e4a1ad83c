#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace fanfare {

// A bounded table of entries that have an `id`. It allocates once, and no choice of ids can slow a look-up. Adding or
// erasing moves the other entries.
template <typename Entry>
class IdTable {
 public:
  explicit IdTable(size_t capacity) : capacity_(capacity) { entries_.reserve(capacity); }

  Entry* find(uint64_t id) {
    const auto at = place_of(id);
    return at != entries_.end() && at->id == id ? &*at : nullptr;
  }

  // For an id that is not there yet. Returns null if the table is full.
  Entry* add(const Entry& entry) { return full() ? nullptr : &*entries_.insert(place_of(entry.id), entry); }

  void erase(uint64_t id) {
    if (find(id) != nullptr) entries_.erase(place_of(id));
  }

  template <typename Predicate>
  void erase_if(Predicate&& predicate) {
    std::erase_if(entries_, predicate);
  }

  bool full() const { return entries_.size() == capacity_; }
  bool empty() const { return entries_.empty(); }
  size_t size() const { return entries_.size(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  auto place_of(uint64_t id) {
    return std::partition_point(entries_.begin(), entries_.end(), [id](const Entry& entry) { return entry.id < id; });
  }

  size_t capacity_;
  std::vector<Entry> entries_;
};

}  // namespace fanfare
