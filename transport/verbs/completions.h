// A completion queue, polled through the provider.
#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

namespace fanfare::verbs {

// If a completion has not succeeded, only its `id` is valid.
class ClassicCompletion {
 public:
  explicit ClassicCompletion(const ibv_wc& completion) : completion_(completion) {}

  bool succeeded() const { return completion_.status == IBV_WC_SUCCESS; }
  uint64_t id() const { return completion_.wr_id; }
  const std::byte* slot() const { return reinterpret_cast<const std::byte*>(id()); }
  uint32_t size() const { return completion_.byte_len; }
  uint32_t source_queue_pair() const { return completion_.src_qp; }
  uint16_t source_lid() const { return completion_.slid; }
  bool has_grh() const { return (completion_.wc_flags & IBV_WC_GRH) != 0; }

 private:
  const ibv_wc& completion_;
};

// The same, where each field costs a call to the provider.
class ExtendedCompletion {
 public:
  explicit ExtendedCompletion(ibv_cq_ex* queue) : queue_(queue) {}

  bool succeeded() const { return queue_->status == IBV_WC_SUCCESS; }
  uint64_t id() const { return queue_->wr_id; }
  const std::byte* slot() const { return reinterpret_cast<const std::byte*>(id()); }
  uint32_t size() const { return ibv_wc_read_byte_len(queue_); }
  uint32_t source_queue_pair() const { return ibv_wc_read_src_qp(queue_); }
  uint16_t source_lid() const { return static_cast<uint16_t>(ibv_wc_read_slid(queue_)); }
  bool has_grh() const { return (ibv_wc_read_wc_flags(queue_) & IBV_WC_GRH) != 0; }

 private:
  ibv_cq_ex* queue_;
};

class Completions {
 public:
  static constexpr size_t kMaxBatch = 16;

  Completions() = default;
  Completions(ibv_cq* queue, ibv_cq_ex* unlocked) : queue_(queue), unlocked_(unlocked) {}

  // Passes up to `limit` completions to `take`, and returns how many. `limit` is from 1 to kMaxBatch.
  [[gnu::always_inline]] size_t poll(size_t limit, auto&& take) {
    ibv_cq_ex* const queue = unlocked_;
    if (queue == nullptr) {
      const size_t count = std::max(ibv_poll_cq(queue_, static_cast<int>(limit), batch_.data()), 0);
      for (const ibv_wc& completion : std::span{batch_.data(), count}) take(ClassicCompletion{completion});
      return count;
    }
    if (ibv_start_poll(queue, &no_options_) != 0) return 0;
    size_t count = 0;
    do {
      take(ExtendedCompletion{queue});
    } while (++count < limit && ibv_next_poll(queue) == 0);
    ibv_end_poll(queue);
    return count;
  }

  // Asks for one event, at the next completion or at the next that is a failure. Nothing here is ever solicited.
  void arm(bool failures_only) { ibv_req_notify_cq(queue_, failures_only ? 1 : 0); }

 private:
  ibv_cq* queue_ = nullptr;
  ibv_cq_ex* unlocked_ = nullptr;
  ibv_poll_cq_attr no_options_{};
  std::array<ibv_wc, kMaxBatch> batch_{};
};

}  // namespace fanfare::verbs
