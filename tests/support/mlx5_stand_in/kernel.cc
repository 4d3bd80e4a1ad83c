// The kernel's verbs commands, with mlx5's additions, as <rdma/ib_user_verbs.h> and <rdma/mlx5-abi.h> lay them out.
#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "tests/support/mlx5_stand_in/model.h"

namespace fanfare::stand_in {
namespace {

constexpr uint32_t kMaxQueueDepth = 32768;
constexpr size_t kFirstRegister = 0x800;  // In a page of doorbells.
constexpr uint32_t kRegistersPerPage = 2;

// In a request and in a reply, the driver's part follows the common part.
template <class Driver, class Common>
Driver& driver_part(Common& common) {
  return *reinterpret_cast<Driver*>(&common + 1);
}

template <class Reply>
Reply& reply_to(const auto& request) {
  return *reinterpret_cast<Reply*>(request.response);
}

// Whole pages count, once for each object that uses them.
std::optional<size_t> lock_pages(uint64_t start, size_t length) {
  const size_t bytes = ((start + length + kPageBytes - 1) / kPageBytes - start / kPageBytes) * kPageBytes;
  if (world->locked_bytes + bytes > world->lockable_bytes) return {};
  world->locked_bytes += bytes;
  return bytes;
}

template <class Made>
uint32_t add(std::map<uint32_t, Made>& objects, const Made& made) {
  return objects.emplace(++world->last_handle, made).first->first;
}

int destroy(auto& objects, uint32_t handle) {
  const auto doomed = objects.extract(handle);
  if (!doomed) return EINVAL;
  world->locked_bytes -= doomed.mapped().locked_bytes;
  return 0;
}

int open_event_file(EventFile::Words words) {
  EventFile file{words};
  const int descriptor = file.descriptor();
  world->event_files.emplace(descriptor, std::move(file));
  return descriptor;
}

// The library waits until as many have been acknowledged.
uint32_t events_read(const Object& object, int file, uint32_t raised) {
  return raised == 0 ? 0 : raised - world->event_files.at(file).withdraw(object.user_handle);
}

int get_context(Context& context, const ib_uverbs_get_context& request) {
  auto& reply = reply_to<ib_uverbs_get_context_resp>(request);
  reply.async_fd = context.events = open_event_file(EventFile::kAsynchronous);
  reply.num_comp_vectors = 1;
  const bool blue_flame = context.adapter->options.blue_flame;
  driver_part<mlx5_ib_alloc_ucontext_resp>(reply) = {.qp_tab_size = 1 << 18,
                                                     .bf_reg_size = blue_flame ? kRegisterBytes : 0,
                                                     .tot_bfregs = 16,
                                                     .cache_line_size = 64,
                                                     .max_sq_desc_sz = kMaxRequestBytes,
                                                     .max_rq_desc_sz = 512,
                                                     .max_send_wqebb = kMaxQueueDepth,
                                                     .max_recv_wr = kMaxQueueDepth,
                                                     .num_ports = 1,
                                                     .cqe_version = 1,
                                                     .cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
                                                     .log_uar_size = 12,
                                                     .num_uars_per_page = 1,
                                                     .num_dyn_bfregs = blue_flame ? 256U : 0};
  return 0;
}

int query_device(Context& /*context*/, const ib_uverbs_query_device& request) {
  reply_to<ib_uverbs_query_device_resp>(request) = {.vendor_id = 0x2c9,
                                                    .vendor_part_id = 4119,
                                                    .max_qp_wr = kMaxQueueDepth,
                                                    .max_sge = 30,
                                                    .max_cqe = (1 << 22) - 1,
                                                    .max_mcast_grp = 1 << 21,
                                                    .max_mcast_qp_attach = 240,
                                                    .max_pkeys = 1,
                                                    .phys_port_cnt = 1};
  return 0;
}

int query_port(Context& context, const ib_uverbs_query_port& request) {
  if (request.port_num != 1) return EINVAL;
  const AdapterState& adapter = *context.adapter;
  auto& reply = reply_to<ib_uverbs_query_port_resp>(request);
  reply.qkey_viol_cntr = adapter.qkey_violations;
  reply.gid_tbl_len = reply.pkey_tbl_len = 1;
  reply.lid = adapter.options.infiniband ? adapter.lid() : 0;
  reply.state = adapter.up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
  reply.max_mtu = IBV_MTU_4096;
  reply.active_mtu = static_cast<uint8_t>(std::countr_zero(adapter.options.mtu / 128));
  reply.active_width = 2;   // Four lanes
  reply.active_speed = 32;  // of 25 Gb/s.
  reply.link_layer = adapter.options.infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
  return 0;
}

int alloc_pd(Context& context, const ib_uverbs_alloc_pd& request) {
  reply_to<ib_uverbs_alloc_pd_resp>(request).pd_handle = add(world->domains, {&context});
  return 0;
}

int dealloc_pd(Context& /*context*/, const ib_uverbs_dealloc_pd& request) {
  const auto uses_it = [&](const auto& entry) { return entry.second.domain == request.pd_handle; };
  if (std::any_of(world->regions.begin(), world->regions.end(), uses_it) ||
      std::any_of(world->queue_pairs.begin(), world->queue_pairs.end(), uses_it)) {
    return EBUSY;
  }
  return destroy(world->domains, request.pd_handle);
}

int reg_mr(Context& context, const ib_uverbs_reg_mr& request) {
  if (world->lockable_bytes == 0) return EPERM;
  const auto locked = lock_pages(request.start, request.length);
  if (!locked) return ENOMEM;
  const bool writable = (request.access_flags & IBV_ACCESS_LOCAL_WRITE) != 0;
  auto& reply = reply_to<ib_uverbs_reg_mr_resp>(request);
  reply.lkey = reply.mr_handle =
      add(world->regions, {{&context, *locked}, request.pd_handle, request.start, request.length, writable});
  return 0;
}

int dereg_mr(Context& /*context*/, const ib_uverbs_dereg_mr& request) {
  return destroy(world->regions, request.mr_handle);
}

int create_ah(Context& context, const ib_uverbs_create_ah& request) {
  if (request.attr.grh.sgid_index != 0) return ENODATA;
  auto& reply = reply_to<ib_uverbs_create_ah_resp>(request);
  reply.ah_handle = add(world->addresses, {&context});
  const Mac mac = mac_of(std::bit_cast<Gid>(request.attr.grh.dgid));
  std::copy(mac.begin(), mac.end(), driver_part<mlx5_ib_create_ah_resp>(reply).dmac);
  return 0;
}

int destroy_ah(Context& /*context*/, const ib_uverbs_destroy_ah& request) {
  return destroy(world->addresses, request.ah_handle);
}

int create_comp_channel(Context& /*context*/, const ib_uverbs_create_comp_channel& request) {
  reply_to<ib_uverbs_create_comp_channel_resp>(request).fd = open_event_file(EventFile::kCompletion);
  return 0;
}

int create_cq(Context& context, const ib_uverbs_create_cq& request) {
  const auto& driver = driver_part<const mlx5_ib_create_cq>(request);
  const uint32_t count = std::bit_ceil(request.cqe + 1);
  const auto locked = lock_pages(driver.buf_addr, count * driver.cqe_size + kPageBytes);  // One is the record's.
  if (!locked) return ENOMEM;
  CompletionQueue queue{{&context, *locked, request.user_handle}};
  queue.entries = reinterpret_cast<std::byte*>(driver.buf_addr);
  queue.count = count;
  queue.entry_bytes = driver.cqe_size;
  queue.record = reinterpret_cast<__be32*>(driver.db_addr);
  queue.channel = request.comp_channel;
  // The queues of a context share one doorbell, of which plain memory keeps only the last ring. The card therefore goes
  // by the record, which must not look armed from the start.
  queue.record[1] = htobe32(2 << 28);

  auto& reply = reply_to<ib_uverbs_create_cq_resp>(request);
  reply.cqe = count - 1;
  driver_part<mlx5_ib_create_cq_resp>(reply).cqn = reply.cq_handle = add(world->completion_queues, queue);
  return 0;
}

int destroy_cq(Context& context, const ib_uverbs_destroy_cq& request) {
  const CompletionQueue& queue = world->completion_queues.at(request.cq_handle);
  for (const auto& [number, pair] : world->queue_pairs) {
    if (pair.sent == &queue || pair.received == &queue) return EBUSY;
  }
  reply_to<ib_uverbs_destroy_cq_resp>(request) = {events_read(queue, queue.channel, queue.events),
                                                  events_read(queue, context.events, queue.asynchronous_events)};
  return destroy(world->completion_queues, request.cq_handle);
}

// A thread domain brings its own register. Any other queue pair is given the context's first, which has no BlueFlame.
const std::byte* register_for(const Context& context, const mlx5_ib_create_qp& driver) {
  if ((driver.flags & MLX5_QP_FLAG_BFREG_INDEX) == 0) return context.mapped_pages.begin()->second + kFirstRegister;
  return context.mapped_pages.at(kFirstDedicatedPage + driver.bfreg_index / kRegistersPerPage) + kFirstRegister +
         driver.bfreg_index % kRegistersPerPage * kRegisterBytes;
}

// One buffer holds the receive ring and then the send ring.
int create_qp(Context& context, const ib_uverbs_create_qp& request) {
  const auto& driver = driver_part<const mlx5_ib_create_qp>(request);
  if (request.qp_type != IBV_QPT_UD || !std::has_single_bit(driver.sq_wqe_count)) return EINVAL;
  const size_t receive_bytes = size_t{driver.rq_wqe_count} << driver.rq_wqe_shift;
  const auto locked = lock_pages(driver.buf_addr, receive_bytes + size_t{driver.sq_wqe_count} * MLX5_SEND_WQE_BB);
  if (!locked) return ENOMEM;
  QueuePair pair{{&context, *locked, request.user_handle}};
  pair.number = world->last_handle + 1;
  pair.user_index = driver.uidx;
  pair.domain = request.pd_handle;
  pair.sent = &world->completion_queues.at(request.send_cq_handle);
  pair.received = &world->completion_queues.at(request.recv_cq_handle);
  pair.receive_ring = reinterpret_cast<const std::byte*>(driver.buf_addr);
  pair.receive_count = driver.rq_wqe_count;
  pair.receive_stride = 1U << driver.rq_wqe_shift;
  pair.send_ring = pair.receive_ring + receive_bytes;
  pair.send_blocks = driver.sq_wqe_count;
  pair.record = reinterpret_cast<const __be32*>(driver.db_addr);
  pair.doorbell = register_for(context, driver);
  ++context.adapter->counts.queue_pairs_made;
  reply_to<ib_uverbs_create_qp_resp>(request) = {.qp_handle = add(world->queue_pairs, pair),
                                                 .qpn = pair.number,
                                                 .max_send_wr = request.max_send_wr,
                                                 .max_recv_wr = request.max_recv_wr,
                                                 .max_send_sge = request.max_send_sge,
                                                 .max_recv_sge = request.max_recv_sge,
                                                 .max_inline_data = request.max_inline_data};
  return 0;
}

// The fields that a UD queue pair needs for a change of state.
std::optional<uint32_t> fields_for(ibv_qp_state from, ibv_qp_state to) {
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) return IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) return 0;
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS) return IBV_QP_SQ_PSN;
  if (from == IBV_QPS_SQE && to == IBV_QPS_RTS) return 0;
  return {};
}

int modify_qp(Context& context, const ib_uverbs_modify_qp& request) {
  QueuePair& pair = world->queue_pairs.at(request.qp_handle);
  const auto state = static_cast<ibv_qp_state>(request.qp_state);
  if (fields_for(pair.state, state) != (request.attr_mask ^ IBV_QP_STATE)) return EINVAL;
  if (state == IBV_QPS_INIT) {
    if (request.qkey >> 31 != 0) return EPERM;
    if (request.port_num != 1 || request.pkey_index != 0) return EINVAL;
    pair.qkey = request.qkey;
  }
  if (pair.state == IBV_QPS_SQE) ++context.adapter->counts.recoveries;
  pair.state = state;
  return 0;
}

int query_qp(Context& /*context*/, const ib_uverbs_query_qp& request) {
  reply_to<ib_uverbs_query_qp_resp>(request).qp_state = world->queue_pairs.at(request.qp_handle).state;
  return 0;
}

int destroy_qp(Context& context, const ib_uverbs_destroy_qp& request) {
  const QueuePair& pair = world->queue_pairs.at(request.qp_handle);
  if (!pair.groups.empty() && !context.removed) return EBUSY;
  reply_to<ib_uverbs_destroy_qp_resp>(request) = {events_read(pair, context.events, pair.asynchronous_events)};
  return destroy(world->queue_pairs, request.qp_handle);
}

int attach_mcast(Context& /*context*/, const ib_uverbs_attach_mcast& request) {
  const auto group = std::bit_cast<Gid>(request.gid);
  if (group[0] != 0xff && group[12] < 224) return EINVAL;
  world->queue_pairs.at(request.qp_handle).groups.insert(group);
  return 0;
}

int detach_mcast(Context& /*context*/, const ib_uverbs_detach_mcast& request) {
  return world->queue_pairs.at(request.qp_handle).groups.erase(std::bit_cast<Gid>(request.gid)) == 1 ? 0 : EINVAL;
}

struct Handler {
  uint32_t command;
  int (*handle)(Context& context, const void* request);
  bool destroys = false;  // Only such a command works once the device has been removed.
};

template <class Request>
int decode_for(int (*handle)(Context&, const Request&), Context& context, const void* request) {
  return handle(context, *static_cast<const Request*>(request));
}

template <auto Handle>
int decoded(Context& context, const void* request) {
  return decode_for(Handle, context, request);
}

constexpr std::array kHandlers{
    Handler{IB_USER_VERBS_CMD_GET_CONTEXT, decoded<get_context>},
    Handler{IB_USER_VERBS_CMD_QUERY_DEVICE, decoded<query_device>},
    Handler{IB_USER_VERBS_CMD_QUERY_PORT, decoded<query_port>},
    Handler{IB_USER_VERBS_CMD_ALLOC_PD, decoded<alloc_pd>},
    Handler{IB_USER_VERBS_CMD_DEALLOC_PD, decoded<dealloc_pd>, true},
    Handler{IB_USER_VERBS_CMD_REG_MR, decoded<reg_mr>},
    Handler{IB_USER_VERBS_CMD_DEREG_MR, decoded<dereg_mr>, true},
    Handler{IB_USER_VERBS_CMD_CREATE_AH, decoded<create_ah>},
    Handler{IB_USER_VERBS_CMD_DESTROY_AH, decoded<destroy_ah>, true},
    Handler{IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, decoded<create_comp_channel>},
    Handler{IB_USER_VERBS_CMD_CREATE_CQ, decoded<create_cq>},
    Handler{IB_USER_VERBS_CMD_DESTROY_CQ, decoded<destroy_cq>, true},
    Handler{IB_USER_VERBS_CMD_CREATE_QP, decoded<create_qp>},
    Handler{IB_USER_VERBS_CMD_MODIFY_QP, decoded<modify_qp>},
    Handler{IB_USER_VERBS_CMD_QUERY_QP, decoded<query_qp>},
    Handler{IB_USER_VERBS_CMD_DESTROY_QP, decoded<destroy_qp>, true},
    Handler{IB_USER_VERBS_CMD_ATTACH_MCAST, decoded<attach_mcast>},
    Handler{IB_USER_VERBS_CMD_DETACH_MCAST, decoded<detach_mcast>},
};

}  // namespace

int execute(Context& context, const void* command) {
  const auto& header = *static_cast<const ib_uverbs_cmd_hdr*>(command);
  const auto is_it = [&](const Handler& handler) { return handler.command == header.command; };
  const auto* handler = std::find_if(kHandlers.begin(), kHandlers.end(), is_it);
  if (handler == kHandlers.end()) return EOPNOTSUPP;  // The library does without the extended commands.
  if (context.removed && !handler->destroys) return EIO;
  const void* request = &header + 1;
  if (header.out_words > 0) std::memset(*static_cast<void* const*>(request), 0, size_t{header.out_words} * 4);
  return handler->handle(context, request);
}

}  // namespace fanfare::stand_in
