// The one UD queue pair that serves all of a rail's groups and peers, with its completion queues. Control side.
#pragma once

#include "transport/verbs/port.h"
#include "transport/verbs/slab.h"

namespace fanfare::verbs {

// ibv_dealloc_td has internal linkage, so it cannot be part of a type.
void destroy_thread_domain(ibv_td* domain);

class QueuePair {
 public:
  // Ready to send. Throws OutOfLockedMemory or Error.
  QueuePair(const Port& port, uint32_t qkey, const Slab& slab);

  const Queues& queues() const { return queues_; }

  // Makes the queue pair send again if a failed send has stopped it, and says whether one had. Throws PortDown if it
  // is beyond that.
  bool recover();

 private:
  using CompletionQueue = Handle<ibv_cq, ibv_destroy_cq>;

  void create_thread_domain(const Port& port);
  CompletionQueue create_completion_queue(uint32_t depth, ibv_cq_ex*& unlocked);
  void create_pair(ibv_pd* domain, uint32_t receive_depth);
  void make_ready(const Port& port, uint32_t qkey);

  // In the order that lets each be destroyed before what it uses.
  ProtectionDomain domain_;
  Handle<ibv_mr, ibv_dereg_mr> memory_;
  Handle<ibv_td, destroy_thread_domain> thread_domain_;
  Handle<ibv_pd, ibv_dealloc_pd> parent_domain_;
  Handle<ibv_comp_channel, ibv_destroy_comp_channel> channel_;
  CompletionQueue sent_;
  CompletionQueue received_;
  Handle<ibv_qp, ibv_destroy_qp> pair_;
  Queues queues_;
};

}  // namespace fanfare::verbs
