#pragma once

#include <endian.h>

#include "transport/mlx5/mmio.h"
#include "transport/mlx5/provider.h"

namespace fanfare::mlx5 {

// A completion queue, read where the adapter writes it. One thread at a time.
class CompletionRing {
 public:
  // The queue must be new, with nothing posted that could complete. Throws Error.
  void attach(ibv_cq& queue) {
    const mlx5dv_cq layout = layout_of(queue);
    *this = {};
    // A 128-byte entry has its fields in its second half.
    next_ = first_ = static_cast<std::byte*>(layout.buf) + layout.cqe_size - sizeof(mlx5_cqe64);
    entry_bytes_ = layout.cqe_size;
    end_ = first_ + layout.cqe_cnt * entry_bytes_;
    // As if from the lap before the first, so that the parity alone tells a new entry.
    for (std::byte* entry = first_; entry != end_; entry += entry_bytes_) {
      reinterpret_cast<mlx5_cqe64*>(entry)->op_own |= MLX5_CQE_OWNER_MASK;
    }
    record_ = layout.dbrec;
    doorbell_ = static_cast<std::byte*>(layout.cq_uar) + MLX5_CQ_DOORBELL;
    number_ = layout.cqn;
  }

  // Passes up to `limit` entries to `take`, and returns how many.
  [[gnu::always_inline]] size_t poll(size_t limit, auto&& take) {
    std::byte* entry = next_;
    if (!is_new(entry)) return 0;
    size_t taken = 0;
    do {
      from_device_barrier();
      take(*reinterpret_cast<const mlx5_cqe64*>(entry));
      entry = advance(entry);
    } while (++taken < limit && is_new(entry));
    next_ = entry;
    consumed_ += static_cast<uint32_t>(taken);
    record_[kConsumed] = htobe32(consumed_ & kIndexMask);
    return taken;
  }

  // Asks for one event, at the first entry that has not been polled or at the first such that is a failure.
  void arm(bool failures_only) {
    const uint32_t command = failures_only ? MLX5_CQ_DB_REQ_NOT_SOL : MLX5_CQ_DB_REQ_NOT;
    const uint32_t request = events_ % 4 << 28 | command | (consumed_ & kIndexMask);
    record_[kArmed] = htobe32(request);
    write_combining_barrier();
    write_doorbell(doorbell_, htobe64(uint64_t{request} << 32 | number_));
    write_combining_barrier();
  }

  // The adapter ignores an `arm` that does not count all its events so far.
  void count_event() { ++events_; }

  static unsigned opcode_of(const mlx5_cqe64& entry) { return entry.op_own >> 4; }

 private:
  static constexpr uint32_t kIndexMask = 0xff'ffff;
  enum RecordWord { kConsumed, kArmed };

  // The adapter writes an entry's last byte last, with the parity of its lap.
  bool is_new(const std::byte* entry) const {
    const uint8_t* last_byte = &reinterpret_cast<const mlx5_cqe64*>(entry)->op_own;
    return ((__atomic_load_n(last_byte, __ATOMIC_RELAXED) ^ lap_) & MLX5_CQE_OWNER_MASK) == 0;
  }

  std::byte* advance(std::byte* entry) {
    entry += entry_bytes_;
    if (entry != end_) [[likely]] {
      return entry;
    }
    ++lap_;
    return first_;
  }

  std::byte* next_ = nullptr;
  std::byte* first_ = nullptr;
  std::byte* end_ = nullptr;
  size_t entry_bytes_ = 0;
  uint32_t lap_ = 0;
  uint32_t consumed_ = 0;
  volatile __be32* record_ = nullptr;
  std::byte* doorbell_ = nullptr;
  uint32_t number_ = 0;
  uint32_t events_ = 0;
};

}  // namespace fanfare::mlx5
