#include "transport/verbs/send_queue.h"

#include <thread>

#include "transport/verbs/completions.h"

namespace fanfare::verbs {

SendQueue::SendQueue(uint32_t packet_size, uint32_t qkey) : packet_size_(packet_size) {
  for (size_t i = 0; i < kSendDepth; ++i) {
    ibv_send_wr& request = slots_[i].request;
    request.next = &slots_[(i + 1) % kSendDepth].request;
    request.sg_list = slots_[i].pieces.data();
    request.opcode = IBV_WR_SEND;
    request.wr.ud.remote_qkey = qkey;
  }
}

void SendQueue::attach(const Queues& queues, const Slab& slab) {
  pair_ = queues.pair;
  completions_ = queues.sent;
  unlocked_completions_ = queues.sent_unlocked;
  inline_bytes_ = std::min<size_t>(queues.inline_bytes, packet_size_);
  for (size_t i = 0; i < kSendDepth; ++i) {
    slots_[i].buffer = slab.send_slot(i);
    for (ibv_sge& piece : slots_[i].pieces) piece.lkey = queues.memory_key;
  }
}

void SendQueue::drain(Instant deadline) {
  for (reap(); completed_ < posted_ && !failed_ && Clock::now() < deadline; reap()) {
    if (signalled_ < posted_ && free_slots() > 0) {
      // Only a later, signalled send shows that the unsignalled ones have completed. Receivers ignore an empty
      // datagram.
      const auto& last = slots_[(posted_ - 1) % kSendDepth].request.wr.ud;
      ibv_send_wr& marker = slots_[staged_ % kSendDepth].request;
      Route unused;
      stage(unused, last.ah, last.remote_qpn, {}, {});
      marker.num_sge = 0;
      signal(marker);
      post();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
  }
}

void SendQueue::abandon() {
  complete(posted_);
  signalled_ = posted_;
  signalled_bytes_ = staged_bytes_;
  stalled_ = failed_ = false;
}

void SendQueue::reap() {
  std::array<ibv_wc, 16> completions;
  size_t count = 0;
  do {
    count = poll_completions<false>(completions_, unlocked_completions_, completions.data(), completions.size());
    for (const ibv_wc& completion : std::span{completions.data(), count}) {
      if (completion.status != IBV_WC_SUCCESS) {
        failed_ = true;
        count_drops(1);
      }
      complete(completion.wr_id);
    }
  } while (count == completions.size());
}

void SendQueue::complete(uint64_t send) {
  if (send <= completed_) return;
  completed_ = send;
  completed_bytes_ = slots_[(send - 1) % kSendDepth].bytes_so_far;
  published_completed_.store(send, std::memory_order_release);
}

void SendQueue::copy_into(Slot& slot, Bytes header, Bytes payload) {
  std::copy(payload.begin(), payload.end(), std::copy(header.begin(), header.end(), slot.buffer));
  slot.pieces[0].addr = reinterpret_cast<uintptr_t>(slot.buffer);
  slot.pieces[0].length = static_cast<uint32_t>(header.size() + payload.size());
  slot.request.num_sge = 1;
  slot.request.send_flags = 0;
}

// The device took nothing from `refused` on, the signalled request included. If only the doorbell failed, it has all.
void SendQueue::take_back(const ibv_send_wr* refused) {
  failed_ = true;
  if (refused == nullptr) return;
  const uint64_t accepted = refused->wr_id - 1;
  count_drops(staged_ - accepted);
  staged_ = accepted;
  if (signalled_ > accepted) signalled_ = completed_;
}

}  // namespace fanfare::verbs
