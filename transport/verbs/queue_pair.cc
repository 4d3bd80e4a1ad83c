#include "transport/verbs/queue_pair.h"

#include <sys/resource.h>

#include "transport/verbs/locked_memory.h"

namespace fanfare::verbs {
namespace {

// Where the platform has it, the device's writes to different slots may overtake each other. A completion still comes
// after its data. Kernels and devices without it ignore the flag.
constexpr unsigned kSlabAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING;

// Only Mellanox's providers are trusted with an inline send of two segments. Intel's irdma sent just the first before
// rdma-core 44 and the fixes to its older branches.
bool gathers_inline(ibv_context* context) {
  constexpr uint32_t kMellanoxOui = 0x02c9;
  constexpr uint32_t kMellanoxPciId = 0x15b3;
  ibv_device_attr device{};
  ibv_query_device(context, &device);
  return device.vendor_id == kMellanoxOui || device.vendor_id == kMellanoxPciId;
}

// Registered memory and the queues themselves all count against the locked-memory limit.
[[noreturn]] void fail_to(const std::string& action, const std::string& need = {}) {
  const int error = errno;
  std::string text = "cannot " + action + ": " + error_text(error);
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  if (error != ENOMEM && error != EPERM) throw Error(text + ". The kernel's log may say why");
  if (limit.rlim_cur != RLIM_INFINITY) {
    text += ". The locked-memory limit is " + std::to_string(limit.rlim_cur >> 10) + " KiB";
  }
  throw OutOfLockedMemory(text + need +
                          ". Raise the limit (`ulimit -l`, or LimitMEMLOCK under systemd), or lower `receive_queue`");
}

}  // namespace

void destroy_thread_domain(ibv_td* domain) { ibv_dealloc_td(domain); }

QueuePair::QueuePair(const Port& port, uint32_t qkey, const Slab& slab)
    : domain_(port.domain), memory_(ibv_reg_mr(domain_.get(), slab.data(), slab.size(), kSlabAccess)) {
  if (!memory_) {
    fail_to("register packet buffers",
            ". This rail needs " + std::to_string(slab.size() >> 10) + " KiB of locked memory");
  }
  channel_.reset(ibv_create_comp_channel(domain_->context));
  if (!channel_) fail_to("create a completion channel");
  make_non_blocking(channel_->fd);

  create_thread_domain(port);
  // An overrun is fatal to a completion queue, and a flush completes every slot.
  sent_ = create_completion_queue(kSendDepth, queues_.sent_unlocked);
  received_ = create_completion_queue(slab.receive_depth(), queues_.received_unlocked);
  create_pair(parent_domain_ ? parent_domain_.get() : domain_.get(), slab.receive_depth());
  make_ready(port, qkey);

  queues_.pair = pair_.get();
  queues_.sent = sent_.get();
  queues_.received = received_.get();
  queues_.channel = channel_.get();
  queues_.qkey = qkey;
  queues_.memory_key = memory_->lkey;
  queues_.gathers_inline = gathers_inline(domain_->context);
}

void QueuePair::create_thread_domain(const Port& port) {
  ibv_td_init_attr thread{};
  thread_domain_.reset(ibv_alloc_td(port.domain->context, &thread));
  if (!thread_domain_) return;
  ibv_parent_domain_init_attr parent{.pd = port.domain.get(), .td = thread_domain_.get()};
  parent_domain_.reset(ibv_alloc_parent_domain(port.domain->context, &parent));
}

QueuePair::CompletionQueue QueuePair::create_completion_queue(uint32_t depth, ibv_cq_ex*& unlocked) {
  if (parent_domain_) {
    ibv_cq_init_attr_ex attributes{.cqe = depth,
                                   .channel = channel_.get(),
                                   .wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_SRC_QP | IBV_WC_EX_WITH_SLID,
                                   .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
                                   .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED};
    unlocked = ibv_create_cq_ex(domain_->context, &attributes);
    if (unlocked != nullptr) return CompletionQueue{ibv_cq_ex_to_cq(unlocked)};
  }
  CompletionQueue queue{ibv_create_cq(domain_->context, static_cast<int>(depth), nullptr, channel_.get(), 0)};
  if (!queue) fail_to("create a completion queue");
  return queue;
}

// No query gives the inline limit, so ask for less until the device agrees.
void QueuePair::create_pair(ibv_pd* domain, uint32_t receive_depth) {
  for (uint32_t inline_bytes = kMaxInlineBytes; !pair_; inline_bytes /= 2) {
    ibv_qp_init_attr attributes{.send_cq = sent_.get(),
                                .recv_cq = received_.get(),
                                .cap = {.max_send_wr = kSendDepth,
                                        .max_recv_wr = receive_depth,
                                        .max_send_sge = 2,
                                        .max_recv_sge = 1,
                                        .max_inline_data = inline_bytes},
                                .qp_type = IBV_QPT_UD};
    pair_.reset(ibv_create_qp(domain, &attributes));
    if (!pair_ && inline_bytes == 0) fail_to("create a queue pair");
    queues_.inline_bytes = std::min(attributes.cap.max_inline_data, kMaxInlineBytes);
  }
}

void QueuePair::make_ready(const Port& port, uint32_t qkey) {
  ibv_qp_attr attributes{.qkey = qkey, .pkey_index = port.pkey_index, .port_num = port.number};
  const auto enter = [&](ibv_qp_state state, int fields) {
    attributes.qp_state = state;
    if (const int error = ibv_modify_qp(pair_.get(), &attributes, IBV_QP_STATE | fields)) {
      throw Error("cannot start a queue pair with the Q_Key " + hex(qkey) + " on " + port.name() + ": " +
                  error_text(error));
    }
  };
  enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  enter(IBV_QPS_RTR, 0);
  enter(IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

bool QueuePair::recover() {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr creation{};
  if (ibv_query_qp(pair_.get(), &attributes, IBV_QP_STATE, &creation) == 0) {
    if (attributes.qp_state == IBV_QPS_RTS) return false;
    ibv_qp_attr ready{.qp_state = IBV_QPS_RTS};
    if (attributes.qp_state == IBV_QPS_SQE && ibv_modify_qp(pair_.get(), &ready, IBV_QP_STATE) == 0) return true;
  }
  throw PortDown("the queue pair failed");
}

}  // namespace fanfare::verbs
