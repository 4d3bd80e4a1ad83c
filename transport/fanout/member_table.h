// Which nodes get each group's datagrams. The control side writes and the data side reads.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

#include "transport/fanout/peering_packet.h"

namespace fanfare::fanout {

class MemberTable {
 public:
  explicit MemberTable(size_t groups) : groups_(groups) {}

  // A slot is given to another address only after it has been set to no groups.
  void set(size_t slot, uint64_t address, const GroupBits& bits) {
    addresses_[slot].store(address, std::memory_order_relaxed);
    if (slot >= slots_used_.load(std::memory_order_relaxed)) slots_used_.store(slot + 1, std::memory_order_relaxed);
    const uint64_t bit = uint64_t{1} << slot % 64;
    for (size_t group = 0; group < groups_.size(); ++group) {
      std::atomic<uint64_t>& word = groups_[group][slot / 64];
      const uint64_t others = word.load(std::memory_order_relaxed) & ~bit;
      word.store(has_bit(bits, group) ? others | bit : others, std::memory_order_release);
    }
  }

  bool contains(uint64_t address) const {
    return std::any_of(
        addresses_.begin(), addresses_.begin() + slots_used_.load(std::memory_order_relaxed),
        [&](const std::atomic<uint64_t>& one) { return one.load(std::memory_order_relaxed) == address; });
  }

  template <typename Visit>
  void for_each(uint32_t group, Visit&& visit) const {
    if (group >= groups_.size()) return;
    for (size_t word = 0; word < kWords; ++word) {
      for (uint64_t bits = groups_[group][word].load(std::memory_order_acquire); bits != 0; bits &= bits - 1)
        visit(PeerAddress{{addresses_[word * 64 + std::countr_zero(bits)].load(std::memory_order_relaxed)}});
    }
  }

 private:
  static constexpr size_t kWords = limits::kPeerNodes / 64;

  std::array<std::atomic<uint64_t>, limits::kPeerNodes> addresses_{};
  std::atomic<size_t> slots_used_{0};
  std::vector<std::array<std::atomic<uint64_t>, kWords>> groups_;
};

}  // namespace fanfare::fanout
