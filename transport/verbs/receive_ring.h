// A queue pair's receives, posted and polled through the provider. mlx5::ReceiveRing keeps the same contract. One
// thread at a time.
#pragma once

#include <utility>
#include <vector>

#include "transport/verbs/completions.h"
#include "transport/verbs/queues.h"

namespace fanfare::verbs {

// The caller posts slots in their order, round and round, and a UD queue pair fills them in that order. Work requests
// are therefore chained once, and posting any number is one cut in the chain.
class ReceiveRing {
 public:
  // The queue pair must be new, and `first` is the slot that will be posted first. Throws Error.
  void attach(const Queues& queues, const ReceiveSlots& slots, size_t /*first*/) {
    pair_ = queues.pair;
    completions_ = {queues.received, queues.received_unlocked};
    requests_.resize(slots.count);
    for (size_t i = 0; i < slots.count; ++i) {
      const auto address = reinterpret_cast<uintptr_t>(slots[i]);
      requests_[i].buffer = {address, slots.bytes, queues.memory_key};
      requests_[i].work = {.wr_id = address,
                           .next = &requests_[(i + 1) % slots.count].work,
                           .sg_list = &requests_[i].buffer,
                           .num_sge = 1};
    }
  }

  // False if the device refuses.
  bool post(size_t first, size_t count) {
    ibv_recv_wr& end = requests_[(first + count - 1) % requests_.size()].work;
    ibv_recv_wr* const next = std::exchange(end.next, nullptr);
    ibv_recv_wr* refused = nullptr;
    const int error = ibv_post_recv(pair_, &requests_[first].work, &refused);
    end.next = next;
    return error == 0;
  }

  // Passes up to `limit` completions to `take`, and returns how many.
  [[gnu::always_inline]] size_t poll(size_t limit, auto&& take) { return completions_.poll(limit, take); }

  // Asks for one event, which must then be counted.
  void arm() { completions_.arm(false); }
  void count_event() {}

 private:
  struct Request {
    ibv_recv_wr work{};
    ibv_sge buffer{};
  };

  Completions completions_;
  ibv_qp* pair_ = nullptr;
  std::vector<Request> requests_;
};

}  // namespace fanfare::verbs
