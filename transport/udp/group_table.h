#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "transport/transport.h"

namespace fanfare::udp {

// The memberships in effect, by Group::index. The control side writes and the data side reads.
class GroupTable {
 public:
  struct alignas(uint64_t) Entry {  // Or clang would call libatomic for it.
    uint32_t address = 0;
    Membership membership = Membership::kNone;
  };

  explicit GroupTable(size_t size) : entries_(size) {}

  size_t size() const { return entries_.size(); }
  Entry operator[](uint32_t group) const {
    return group < size() ? entries_[group].load(std::memory_order_acquire) : Entry{};
  }
  bool can_send(uint32_t group) const { return (*this)[group].membership != Membership::kNone; }

  void set(uint32_t group, Entry entry) { entries_.at(group).store(entry, std::memory_order_release); }

 private:
  static_assert(std::atomic<Entry>::is_always_lock_free);
  std::vector<std::atomic<Entry>> entries_;
};

}  // namespace fanfare::udp
