#include "transport/mlx5/receive_ring.h"

namespace fanfare::mlx5 {

void ReceiveRing::attach(const verbs::Queues& queues, const verbs::ReceiveSlots& slots, size_t first) {
  const mlx5dv_qp layout = layout_of(*queues.pair);
  completions_.attach(*queues.received);
  next_slot_ = slots[first];
  last_slot_ = slots[slots.count - 1];
  slots_ = slots;
  requests_ = static_cast<mlx5_wqe_data_seg*>(layout.rq.buf);
  mask_ = layout.rq.wqe_cnt - 1;
  posted_ = 0;
  memory_key_ = htobe32(queues.memory_key);
  record_ = &layout.dbrec[MLX5_RCV_DBR];
}

// The adapter reads the record when a datagram arrives, so receives have no doorbell.
bool ReceiveRing::post(size_t first, size_t count) {
  const mlx5_wqe_data_seg blank{htobe32(slots_.bytes), memory_key_};
  uint32_t posted = posted_;
  for (const std::byte* slot = slots_[first]; count > 0; --count, slot = slot_after(slot)) {
    mlx5_wqe_data_seg& request = requests_[posted++ & mask_];
    request = blank;
    request.addr = htobe64(reinterpret_cast<uintptr_t>(slot));
  }
  posted_ = posted;
  to_device_barrier();
  *record_ = htobe32(posted_ & 0xffff);
  return true;
}

}  // namespace fanfare::mlx5
