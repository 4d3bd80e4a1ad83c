// A queue pair's receives, written and completed where the adapter does it. transport/verbs/receive_ring.h gives the
// contract.
#pragma once

#include <utility>

#include "transport/mlx5/completion_ring.h"
#include "transport/verbs/queues.h"

namespace fanfare::mlx5 {

class ReceiveRing {
 public:
  // The kernel lets an adapter scatter data into a completion only for connected queue pairs, so it is all in the slot.
  class Completion {
   public:
    Completion(const mlx5_cqe64& entry, const std::byte* slot) : entry_(entry), slot_(slot) {}

    bool succeeded() const { return CompletionRing::opcode_of(entry_) <= MLX5_CQE_RESP_SEND_INV; }
    const std::byte* slot() const { return slot_; }
    uint32_t size() const { return be32toh(entry_.byte_cnt); }
    uint32_t source_queue_pair() const { return be32toh(entry_.flags_rqpn) & 0xff'ffff; }
    uint16_t source_lid() const { return be16toh(entry_.slid); }
    bool has_grh() const { return (be32toh(entry_.flags_rqpn) >> 28 & 3) != 0; }

   private:
    const mlx5_cqe64& entry_;
    const std::byte* slot_;
  };

  void attach(const verbs::Queues& queues, const verbs::ReceiveSlots& slots, size_t first);
  bool post(size_t first, size_t count);

  // Receives complete in the order of their posting, so a completion need not say which it is.
  [[gnu::always_inline]] size_t poll(size_t limit, auto&& take) {
    return completions_.poll(
        limit, [&](const mlx5_cqe64& entry) __attribute__((always_inline)) {
          take(Completion{entry, std::exchange(next_slot_, slot_after(next_slot_))});
        });
  }

  void arm() { completions_.arm(false); }
  void count_event() { completions_.count_event(); }

 private:
  const std::byte* slot_after(const std::byte* slot) const {
    if (slot == last_slot_) [[unlikely]] {
      return slots_.first;
    }
    return slot + slots_.stride;
  }

  CompletionRing completions_;
  const std::byte* next_slot_ = nullptr;
  const std::byte* last_slot_ = nullptr;
  verbs::ReceiveSlots slots_;
  mlx5_wqe_data_seg* requests_ = nullptr;
  uint32_t mask_ = 0;
  uint32_t posted_ = 0;
  __be32 memory_key_ = 0;
  volatile __be32* record_ = nullptr;
};

}  // namespace fanfare::mlx5
