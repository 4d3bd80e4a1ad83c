// The receiving half of a queue pair. Data side, or the control side while the gate is closed.
#pragma once

#include <atomic>

#include "transport/net/low_water.h"
#include "transport/verbs/completions.h"
#include "transport/verbs/peer.h"
#include "transport/verbs/queue_pair.h"

namespace fanfare::verbs {

// A UD queue pair fills its receives in the order that they were posted, so they are chained once, in a ring, and
// reposting any number is one cut in the chain.
class ReceiveQueue {
 public:
  static constexpr size_t kBatch = 16;

  // Posts every slot but those of the last batch, which the caller of `receive` may still be reading. Throws Error.
  void attach(const Queues& queues, const Slab& slab);

  [[gnu::always_inline]] std::span<const Incoming> receive() {
    if (spent_ >= repost_under_load_) [[unlikely]] {
      repost(spent_);
    }
    const size_t count = fetched_ != 0 ? std::exchange(fetched_, 0) : poll();
    if (count == 0) {
      run_ = 0;
      if (spent_ >= kBatch) repost(spent_);  // Repost now, when that delays no datagram.
      return {};
    }
    spent_ += count;
    if (count == kBatch) observe_backlog();

    const HeaderFormat format = format_.load(std::memory_order_relaxed);
    Incoming* out = incoming_.data();
    for (const ibv_wc& completion : std::span{completions_.data(), count}) {
      if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
        failed_ = true;
      } else if (completion.byte_len > kGrhBytes) [[likely]] {
        const std::byte* header = memory_ + completion.wr_id;
        out->bytes = {header + kGrhBytes, completion.byte_len - kGrhBytes};
        read_sender(out->from, header, format, completion.src_qp, completion.slid, completion.wc_flags & IBV_WC_GRH);
        ++out;
      }
    }
    return {incoming_.data(), out};
  }

  // Whether the next `receive` has anything. It leaves the last batch intact.
  bool ready() {
    if (fetched_ == 0) fetched_ = poll();
    return fetched_ != 0;
  }

  // Whether a receive has failed since the last call.
  bool take_failure() { return failed_ && std::exchange(failed_, false); }

  // ---- Any thread.

  void set_format(HeaderFormat format) { format_.store(format, std::memory_order_relaxed); }

  // Slots that wait to be reposted do not count.
  static uint32_t capacity(uint32_t depth) { return depth - repost_threshold(depth) - static_cast<uint32_t>(kBatch); }

  // No device tells how many datagrams wait. This observes how many were taken without finding the queue empty, which
  // is at least as many.
  net::LowWater& low_water() { return low_water_; }

 private:
  struct Slot {
    ibv_recv_wr request{};
    ibv_sge buffer{};
  };

  static uint32_t repost_threshold(uint32_t depth) { return std::min(depth / 4, 64U); }

  [[gnu::always_inline]] size_t poll() {
    return poll_completions<true>(queue_, unlocked_queue_, completions_.data(), kBatch);
  }

  void repost(size_t count);
  void observe_backlog();

  ibv_cq* queue_ = nullptr;
  ibv_cq_ex* unlocked_queue_ = nullptr;
  const std::byte* memory_ = nullptr;
  size_t spent_ = 0;    // Slots handed out and not yet posted again, from `oldest_spent_` on.
  size_t fetched_ = 0;  // Completions that `ready` took.
  size_t repost_under_load_ = 0;
  uint32_t run_ = 0;
  std::atomic<HeaderFormat> format_ = HeaderFormat::kInfiniBand;
  bool failed_ = false;
  std::array<ibv_wc, kBatch> completions_{};
  std::array<Incoming, kBatch> incoming_{};
  ibv_qp* pair_ = nullptr;
  size_t oldest_spent_ = 0;
  std::vector<Slot> slots_;
  net::LowWater low_water_;
};

}  // namespace fanfare::verbs
