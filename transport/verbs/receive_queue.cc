#include "transport/verbs/receive_queue.h"

namespace fanfare::verbs {

void ReceiveQueue::attach(const Queues& queues, const Slab& slab) {
  const size_t depth = slab.receive_depth();
  const size_t after_last_batch = (oldest_spent_ + spent_) % depth;
  pair_ = queues.pair;
  queue_ = queues.received;
  unlocked_queue_ = queues.received_unlocked;
  memory_ = slab.data();
  repost_under_load_ = repost_threshold(slab.receive_depth());
  fetched_ = 0;
  failed_ = false;

  slots_.resize(depth);
  for (size_t i = 0; i < depth; ++i) {
    const std::byte* header = slab.receive_payload(i) - kGrhBytes;
    // Each buffer is as long as the port's MTU, because a device may fail the whole queue pair over a datagram that
    // does not fit.
    slots_[i].buffer = {reinterpret_cast<uintptr_t>(header), kGrhBytes + slab.mtu(), queues.memory_key};
    slots_[i].request = {.wr_id = static_cast<uint64_t>(header - memory_),
                         .next = &slots_[(i + 1) % depth].request,
                         .sg_list = &slots_[i].buffer,
                         .num_sge = 1};
  }
  oldest_spent_ = after_last_batch;
  spent_ = depth;
  repost(depth - kBatch);
  if (failed_) throw PortDown("the queue pair takes no receives");
}

void ReceiveQueue::repost(size_t count) {
  const size_t last = (oldest_spent_ + count - 1) % slots_.size();
  ibv_recv_wr* const next = std::exchange(slots_[last].request.next, nullptr);
  ibv_recv_wr* refused = nullptr;
  if (ibv_post_recv(pair_, &slots_[oldest_spent_].request, &refused) != 0) failed_ = true;
  slots_[last].request.next = next;
  oldest_spent_ = (last + 1) % slots_.size();
  spent_ -= count;
}

void ReceiveQueue::observe_backlog() {
  run_ = static_cast<uint32_t>(std::min(run_ + kBatch, slots_.size()));
  low_water_.observe(run_);
}

}  // namespace fanfare::verbs
