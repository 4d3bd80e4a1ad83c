// libibverbs: completion queues, queue pairs, attachments and address handles.
#include <algorithm>
#include <thread>

#include "tests/support/verbs_double/model.h"

namespace fanfare::fake {
namespace {

template <class Made>
Made* refuse(int error) {
  errno = error;
  return nullptr;
}

// The fields that a UD queue pair needs for a change of state, and may not go beyond.
std::optional<int> fields_for(ibv_qp_state from, ibv_qp_state to) {
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) return IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) return 0;
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS) return IBV_QP_SQ_PSN;
  if (from == IBV_QPS_SQE && to == IBV_QPS_RTS) return 0;
  return {};
}

const HcaState* owner_of(const HcaState& asker, const ibv_ah_attr& address) {
  for (const HcaState& hca : world->hcas) {
    if (hca.options.network != asker.options.network) continue;
    if (asker.infiniband() ? hca.lid == address.dlid : hca.has_gid(gid_of(address.grh.dgid))) return &hca;
  }
  return nullptr;
}

void await_look_up(HcaState& asker, const ibv_ah_attr& address) {
  for (bool counted = false;; std::this_thread::sleep_for(std::chrono::milliseconds{1})) {
    const Lock lock;
    const HcaState* owner = owner_of(asker, address);
    const bool held = owner != nullptr && owner->look_ups_held;
    if (held != counted) asker.counts.waiting_look_ups += held ? 1 : -1;
    counted = held;
    if (!held) return;
  }
}

bool is_well_formed(const HcaState& hca, const ibv_ah_attr& address) {
  if (address.port_num != 1 || address.sl > 15) return false;
  if (hca.infiniband()) return address.dlid != 0 && (address.is_global != 0 || !hca.options.grh_required);
  return address.is_global != 0 && address.grh.hop_limit != 0 && address.static_rate == 0 &&
         address.grh.flow_label == 0 && address.dlid == 0;
}

}  // namespace

extern "C" {

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  const Lock lock;
  auto* channel = new Channel{{context}, {}};
  channel->fd = channel->bell.get();
  ++context_of(context).children;
  return channel;
}

int ibv_destroy_comp_channel(ibv_comp_channel* verbs) {
  const Lock lock;
  auto* channel = static_cast<Channel*>(verbs);
  if (!channel->queues.empty()) world->violation("a completion channel was destroyed before its queues");
  --context_of(channel->context).children;
  delete channel;
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int depth, void* /*user*/, ibv_comp_channel* channel, int /*vector*/) {
  auto* queue = new CompletionQueue(depth);
  const Lock lock;
  queue->context = context;
  queue->channel = channel;
  if (channel != nullptr) static_cast<Channel*>(channel)->queues.push_back(queue);
  ++context_of(context).children;
  return ibv_cq_ex_to_cq(queue);
}

int ibv_destroy_cq(ibv_cq* verbs) {
  const Lock lock;
  CompletionQueue* queue = &queue_of(verbs);
  if (queue->users != 0) world->violation("a completion queue was destroyed before its queue pair");
  if (queue->unacknowledged != 0) world->violation("destroying a completion queue waits for unacknowledged events");
  if (queue->channel != nullptr) std::erase(static_cast<Channel*>(queue->channel)->queues, queue);
  --context_of(queue->context).children;
  delete queue;
  return 0;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** out, void** user) {
  const Lock lock;
  require_non_blocking(channel->fd, "a completion channel");
  for (CompletionQueue* queue : static_cast<Channel*>(channel)->queues) {
    if (queue->notifications == 0) continue;
    eventfd_t one = 0;
    eventfd_read(channel->fd, &one);
    --queue->notifications;
    ++queue->unacknowledged;
    *out = ibv_cq_ex_to_cq(queue);
    *user = nullptr;
    return 0;
  }
  errno = EAGAIN;
  return -1;
}

void ibv_ack_cq_events(ibv_cq* queue, unsigned count) { queue_of(queue).unacknowledged -= static_cast<int>(count); }

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  auto pair = std::make_unique<QueuePair>(attributes->cap);
  const Lock lock;
  HcaState& hca = hca_of(domain->context);
  if (context_of(domain->context).dead) return refuse<ibv_qp>(EIO);
  if (attributes->qp_type != IBV_QPT_UD || attributes->cap.max_inline_data > hca.options.max_inline) {
    return refuse<ibv_qp>(EINVAL);
  }
  pair->context = domain->context;
  pair->pd = domain;
  pair->send_cq = attributes->send_cq;
  pair->recv_cq = attributes->recv_cq;
  pair->qp_num = world->next_queue_pair++;
  ++queue_of(pair->send_cq).users;
  ++queue_of(pair->recv_cq).users;
  ++static_cast<Domain*>(domain)->children;
  ++hca.counts.queue_pairs_made;
  hca.queue_pairs.push_back(pair.get());
  return pair.release();
}

// Sends that have not left are lost.
int ibv_destroy_qp(ibv_qp* verbs) {
  const Lock lock;
  auto* pair = static_cast<QueuePair*>(verbs);
  const bool dead = context_of(pair->context).dead;
  if (!dead && !pair->attachments.empty()) world->violation("an attached queue pair cannot be destroyed");
  if (queue_of(pair->recv_cq).polling) world->violation("a queue pair was destroyed in the middle of a poll");
  --queue_of(pair->send_cq).users;
  --queue_of(pair->recv_cq).users;
  --static_cast<Domain*>(pair->pd)->children;
  hca_of(pair->context).queue_pairs.remove(pair);
  delete pair;
  return dead ? EIO : 0;
}

int ibv_modify_qp(ibv_qp* verbs, ibv_qp_attr* attributes, int fields) {
  const Lock lock;
  auto& pair = *static_cast<QueuePair*>(verbs);
  if (context_of(pair.context).dead) return EIO;
  if (fields_for(pair.state, attributes->qp_state) != (fields ^ IBV_QP_STATE)) return EINVAL;
  if (attributes->qp_state == IBV_QPS_INIT) {
    if (attributes->qkey >> 31 != 0) return EPERM;
    if (attributes->port_num != 1 || attributes->pkey_index >= hca_of(pair.context).options.pkeys.size()) return EINVAL;
    pair.qkey = attributes->qkey;
    pair.pkey_index = attributes->pkey_index;
  }
  pair.state = attributes->qp_state;
  return 0;
}

int ibv_query_qp(ibv_qp* pair, ibv_qp_attr* attributes, int /*fields*/, ibv_qp_init_attr* /*creation*/) {
  const Lock lock;
  attributes->qp_state = pair->state;
  return context_of(pair->context).dead ? EIO : 0;
}

int ibv_attach_mcast(ibv_qp* verbs, const ibv_gid* gid, uint16_t lid) {
  const Lock lock;
  auto& pair = *static_cast<QueuePair*>(verbs);
  const HcaState& hca = hca_of(pair.context);
  if (context_of(pair.context).dead) return EIO;
  if (!hca.options.attaches) return EOPNOTSUPP;
  if (!is_multicast(gid_of(*gid)) || (hca.infiniband() ? lid < kFirstMlid || lid == 0xffff : lid != 0)) {
    world->violation("an attachment needs a multicast GID, with an MLID on InfiniBand and LID 0 on RoCE");
    return EINVAL;
  }
  std::set<Gid> groups{gid_of(*gid)};
  for (const QueuePair* other : hca.queue_pairs) groups.insert(other->steered.begin(), other->steered.end());
  if (groups.size() > hca.options.max_groups) return ENOMEM;
  pair.attachments.emplace(gid_of(*gid), lid);
  pair.steered.insert(gid_of(*gid));
  return 0;
}

int ibv_detach_mcast(ibv_qp* verbs, const ibv_gid* gid, uint16_t lid) {
  const Lock lock;
  auto& pair = *static_cast<QueuePair*>(verbs);
  if (pair.attachments.erase({gid_of(*gid), lid}) == 0) {
    world->violation("a detachment needs the GID and LID of the attachment");
    return EINVAL;
  }
  pair.steered.erase(gid_of(*gid));
  return 0;
}

ibv_ah* ibv_create_ah(ibv_pd* domain, ibv_ah_attr* address) {
  HcaState& hca = hca_of(domain->context);
  const bool unicast = address->is_global == 0 || !is_multicast(gid_of(address->grh.dgid));
  if (unicast) await_look_up(hca, *address);

  const Lock lock;
  if (!is_well_formed(hca, *address)) {
    world->violation("an address handle is malformed");
    return refuse<ibv_ah>(EINVAL);
  }
  const auto source = hca.gid_at(address->grh.sgid_index);
  if (!source || context_of(domain->context).dead) return refuse<ibv_ah>(ENODATA);
  if (unicast && !hca.infiniband()) {
    const HcaState* neighbour = owner_of(hca, *address);
    if (neighbour == nullptr || !neighbour->active()) return refuse<ibv_ah>(ETIMEDOUT);
  }
  ++static_cast<Domain*>(domain)->children;
  ++hca.counts.address_handles;
  hca.counts.unicast_handles_made += unicast ? 1 : 0;
  return new AddressHandle{{domain->context, domain}, {}, *address, gid_of(source->gid)};
}

int ibv_destroy_ah(ibv_ah* verbs) {
  const Lock lock;
  auto* handle = static_cast<AddressHandle*>(verbs);
  HcaState& hca = hca_of(handle->context);
  for (const QueuePair* pair : hca.queue_pairs) {
    if (pair->qp_num == handle->last_queue_pair && pair->freed.load() < handle->last_send) {
      world->violation("an address handle was destroyed before its sends were known to be complete");
    }
  }
  --static_cast<Domain*>(handle->pd)->children;
  --hca.counts.address_handles;
  delete handle;
  return 0;
}

}  // extern "C"
}  // namespace fanfare::fake
