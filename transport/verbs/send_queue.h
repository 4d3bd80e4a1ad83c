// The sending half of a queue pair. Data side, or the control side while the gate is closed.
#pragma once

#include <atomic>
#include <cstring>

#include "transport/transport.h"
#include "transport/verbs/queue_pair.h"
#include "transport/verbs/routes.h"

namespace fanfare::verbs {

// Work requests are filled in and chained once, in a ring that mirrors the device's queue. Sends are numbered from 1,
// across rebuilds.
class SendQueue {
 public:
  SendQueue(uint32_t packet_size, uint32_t qkey);

  void attach(const Queues& queues, const Slab& slab);

  // Waits, briefly, until all that was posted has left: destroying a queue pair discards what has not.
  void drain(Instant deadline);

  // Gives up on all that is still queued.
  void abandon();

  // How many datagrams can be staged now. It polls for completions only if there would be fewer than `wanted`.
  size_t room(size_t wanted) {
    if (free_slots() < wanted) [[unlikely]] {
      reap();
      stalled_ = free_slots() < wanted;
      if (stalled_) return free_slots();
    }
    return wanted;
  }

  // Needs room. False if the datagram is too long, which a device would discard while reporting success.
  [[gnu::always_inline]] bool stage(Route& route, ibv_ah* handle, uint32_t queue_pair, Bytes header, Bytes payload) {
    const size_t size = header.size() + payload.size();
    Slot& slot = slots_[staged_ % kSendDepth];
    if (size <= inline_bytes_) [[likely]] {
      slot.pieces[0].addr = reinterpret_cast<uintptr_t>(header.data());
      slot.pieces[0].length = static_cast<uint32_t>(header.size());
      slot.pieces[1].addr = reinterpret_cast<uintptr_t>(payload.data());
      slot.pieces[1].length = static_cast<uint32_t>(payload.size());
      slot.request.num_sge = 2;
      slot.request.send_flags = IBV_SEND_INLINE;
    } else if (size <= packet_size_) {
      copy_into(slot, header, payload);
    } else {
      return false;
    }
    slot.request.wr.ud.ah = handle;
    slot.request.wr.ud.remote_qpn = queue_pair;
    slot.request.wr_id = ++staged_;
    route.last_send.store(staged_, std::memory_order_relaxed);
    slot.bytes_so_far = staged_bytes_ += size;
    return true;
  }

  // Posts what is staged with one doorbell. mlx5 pushes a lone request along with it, which saves the HCA a read.
  [[gnu::always_inline]] void post() {
    if (staged_ == posted_) return;
    ibv_send_wr& last = slots_[(staged_ - 1) % kSendDepth].request;
    if (staged_ - signalled_ >= kSignalEvery || staged_bytes_ - signalled_bytes_ >= kSignalEveryBytes) signal(last);
    ibv_send_wr* const next = std::exchange(last.next, nullptr);
    ibv_send_wr* refused = nullptr;
    if (ibv_post_send(pair_, &slots_[posted_ % kSendDepth].request, &refused) != 0) [[unlikely]] {
      take_back(refused);
    }
    last.next = next;
    posted_ = staged_;
  }

  bool awaits_completion() const { return completed_ < signalled_; }
  void reap();

  // Whether the last sender found the queue full, and so will want to hear of a completion.
  bool take_stalled() { return std::exchange(stalled_, false); }

  // Leaves out the few KiB since the last signalled send, for which the device gives no completion.
  size_t backlog() const { return awaits_completion() ? staged_bytes_ - completed_bytes_ : 0; }

  // Whether a send has failed since the last call.
  bool take_failure() { return failed_ && std::exchange(failed_, false); }

  void count_drops(uint64_t count) {
    drops_.store(drops_.load(std::memory_order_relaxed) + count, std::memory_order_relaxed);
  }

  // Any thread.
  uint64_t drops() const { return drops_.load(std::memory_order_relaxed); }
  uint64_t completed() const { return published_completed_.load(std::memory_order_acquire); }

 private:
  // Only a signalled completion frees slots, so a full queue must always hold one.
  static constexpr uint64_t kSignalEvery = 64;
  static constexpr uint64_t kSignalEveryBytes = 8 << 10;
  static_assert(kSignalEvery + Transport::kMaxSendBurst <= kSendDepth);

  struct Slot {
    ibv_send_wr request{};
    std::array<ibv_sge, 2> pieces{};
    std::byte* buffer = nullptr;
    uint64_t bytes_so_far = 0;
  };

  size_t free_slots() const { return kSendDepth - (staged_ - completed_); }

  void signal(ibv_send_wr& last) {
    last.send_flags |= IBV_SEND_SIGNALED;
    signalled_ = staged_;
    signalled_bytes_ = staged_bytes_;
  }

  static void copy_into(Slot& slot, Bytes header, Bytes payload);
  void take_back(const ibv_send_wr* refused);
  void complete(uint64_t send);

  ibv_qp* pair_ = nullptr;
  size_t inline_bytes_ = 0;
  size_t packet_size_;
  uint64_t staged_ = 0;
  uint64_t posted_ = 0;
  uint64_t signalled_ = 0;
  uint64_t completed_ = 0;
  uint64_t staged_bytes_ = 0;
  uint64_t signalled_bytes_ = 0;
  uint64_t completed_bytes_ = 0;
  ibv_cq* completions_ = nullptr;
  ibv_cq_ex* unlocked_completions_ = nullptr;
  bool stalled_ = false;
  bool failed_ = false;
  std::atomic<uint64_t> drops_ = 0;
  std::atomic<uint64_t> published_completed_ = 0;
  std::array<Slot, kSendDepth> slots_;
};

}  // namespace fanfare::verbs
