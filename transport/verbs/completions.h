#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>

namespace fanfare::verbs {

// Takes up to `limit` completions, through the lock-free calls if `unlocked` is not null. It fills in only `wr_id`,
// `status` and, if kReceives, what tells of a datagram's length and sender.
template <bool kReceives>
[[gnu::always_inline]] inline size_t poll_completions(ibv_cq* queue, ibv_cq_ex* unlocked, ibv_wc* out, size_t limit) {
  if (unlocked == nullptr) return std::max(ibv_poll_cq(queue, static_cast<int>(limit), out), 0);

  ibv_poll_cq_attr plain{};
  if (ibv_start_poll(unlocked, &plain) != 0) return 0;
  size_t count = 0;
  do {
    ibv_wc& completion = out[count++];
    completion.wr_id = unlocked->wr_id;
    completion.status = unlocked->status;
    if (kReceives && completion.status == IBV_WC_SUCCESS) {
      completion.byte_len = ibv_wc_read_byte_len(unlocked);
      completion.src_qp = ibv_wc_read_src_qp(unlocked);
      completion.wc_flags = ibv_wc_read_wc_flags(unlocked);
      completion.slid = static_cast<uint16_t>(ibv_wc_read_slid(unlocked));
    }
  } while (count < limit && ibv_next_poll(unlocked) == 0);
  ibv_end_poll(unlocked);
  return count;
}

}  // namespace fanfare::verbs
