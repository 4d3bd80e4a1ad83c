// librdmacm, and the kernel's multicast module behind it.
#include <arpa/inet.h>
#include <infiniband/umad_sa.h>

#include <algorithm>
#include <cstring>

#include "tests/support/verbs_double/model.h"

namespace fanfare::fake {
namespace {

class Call {
 public:
  Call() { ++world->counts.rdma_cm_calls; }

 private:
  Lock lock_;
};

int fail(int error) {
  errno = error;
  return -1;
}

Mailbox<CmEvent>& mailbox_of(const rdma_cm_id& id) { return static_cast<CmChannel*>(id.channel)->mailbox; }

void post(CmId& id, rdma_cm_event_type type, int status, CmJoin* join, const ibv_ah_attr& address = {}) {
  CmEvent event{{.id = &id, .event = type, .status = status}, join};
  event.param.ud = {.private_data = join != nullptr ? join->context : nullptr,
                    .ah_attr = address,
                    .qp_num = 0xffffff,
                    .qkey = kRdmaCmQkey};
  mailbox_of(id).post(event);
}

size_t size_of(const sockaddr& address) {
  return address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

// The kernel counts a port's members, and leaves for the last.
void end_membership(HcaState& hca, CmJoin& join) {
  if (!std::exchange(join.member, false)) return;
  if (!hca.infiniband()) {
    hca.igmp.erase(hca.igmp.find(ipv4_of(join.mgid)));
  } else if (--hca.kernel_members[join.mgid] == 0) {
    world->leave(hca, join.mgid);
  }
}

void join_infiniband(CmId& id, CmJoin& join) {
  HcaState& hca = *id.hca;
  const uint16_t pkey = hca.options.interface_pkey | 0x8000;
  join.mgid = {0xff, 0x12, 0x60, 0x01, static_cast<uint8_t>(pkey >> 8), static_cast<uint8_t>(pkey)};
  std::copy_n(reinterpret_cast<const sockaddr_in6&>(join.address).sin6_addr.s6_addr + 6, 10, &join.mgid[6]);
  ++world->counts.join_requests;
  if (world->silent) return;

  GroupRecord terms{.service_level = Fabric::kBroadcastServiceLevel, .pkey = pkey};
  if (world->join(hca, join.mgid, terms, false) != UMAD_SA_STATUS_SUCCESS) {
    post(id, RDMA_CM_EVENT_MULTICAST_ERROR, -EINVAL, &join);
    return;
  }
  join.member = true;
  ++hca.kernel_members[join.mgid];
  post(id, RDMA_CM_EVENT_MULTICAST_JOIN, 0, &join,
       {.grh = {.dgid = std::bit_cast<ibv_gid>(join.mgid)},
        .dlid = terms.mlid,
        .sl = terms.service_level,
        .static_rate = terms.rate,
        .is_global = 1,
        .port_num = 1});
}

void join_roce(CmId& id, CmJoin& join, bool send_only) {
  HcaState& hca = *id.hca;
  join.mgid = roce_mgid({.ipv4 = ntohl(reinterpret_cast<const sockaddr_in&>(join.address).sin_addr.s_addr)});
  if (!hca.options.roce_v2) std::copy_n("\xff\x0e", 2, join.mgid.begin());
  join.member = hca.options.roce_v2 && !send_only;
  if (join.member) hca.igmp.insert(ipv4_of(join.mgid));
  // Linux 6.0 leaves most of these uninitialised.
  post(id, RDMA_CM_EVENT_MULTICAST_JOIN, 0, &join,
       {.grh = {.dgid = std::bit_cast<ibv_gid>(join.mgid),
                .flow_label = 0xbad,
                .sgid_index = static_cast<uint8_t>(hca.rdma_cm_gid_index(id.address)),
                .hop_limit = 64,
                .traffic_class = 0xba},
        .dlid = 0xbad,
        .sl = 0xba,
        .static_rate = IBV_RATE_40_GBPS,
        .is_global = 1,
        .port_num = 1});
}

void discard_events(CmId& id, const CmJoin* join) {
  std::erase_if(mailbox_of(id).events,
                [&](const CmEvent& event) { return event.id == &id && (join == nullptr || event.join == join); });
  mailbox_of(id).settle();
}

}  // namespace

void cancel_cm_joins(HcaState& hca, int status) {
  for (CmId* id : hca.ids) {
    for (CmJoin& join : id->joins) {
      if (join.member) post(*id, RDMA_CM_EVENT_MULTICAST_ERROR, status, &join);
      end_membership(hca, join);
    }
  }
}

void kill_cm_ids(HcaState& hca, rdma_cm_event_type why) {
  for (CmId* id : hca.ids) {
    if (!std::exchange(id->dead, true)) post(*id, why, 0, nullptr);
    for (CmJoin& join : id->joins) end_membership(hca, join);
  }
}

extern "C" {

rdma_event_channel* rdma_create_event_channel() {
  const Call call;
  auto* channel = new CmChannel{};
  channel->fd = channel->mailbox.bell.get();
  return channel;
}

ibv_context** rdma_get_devices(int* /*count*/) {
  const Call call;
  errno = ENOSYS;  // Nothing may rely on librdmacm's own contexts.
  return nullptr;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) { delete static_cast<CmChannel*>(channel); }

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** out, void* /*context*/, rdma_port_space space) {
  const Call call;
  if (space != RDMA_PS_UDP) world->violation("only an id in RDMA_PS_UDP can join on both kinds of link");
  *out = new CmId{};
  (*out)->channel = channel;
  return 0;
}

int rdma_destroy_id(rdma_cm_id* verbs) {
  const Call call;
  auto* id = static_cast<CmId*>(verbs);
  if (id->unacknowledged != 0) world->violation("destroying an id waits for unacknowledged events");
  for (CmJoin& join : id->joins) end_membership(*id->hca, join);
  if (id->hca != nullptr) id->hca->ids.remove(id);
  discard_events(*id, nullptr);
  delete id;
  return 0;
}

int rdma_bind_addr(rdma_cm_id* verbs, sockaddr* address) {
  const Call call;
  auto* id = static_cast<CmId*>(verbs);
  for (HcaState& hca : world->hcas) {
    const auto found = std::find_if(hca.addresses.begin(), hca.addresses.end(), [&](const HostAddress& own) {
      return own.ipv4 == ntohl(reinterpret_cast<sockaddr_in*>(address)->sin_addr.s_addr);
    });
    if (found == hca.addresses.end()) continue;
    if (!hca.present || !(hca.infiniband() ? hca.options.ipoib : hca.up)) break;
    id->hca = &hca;
    id->address = static_cast<uint32_t>(found - hca.addresses.begin());
    id->verbs = &hca.shared_context;
    id->port_num = 1;
    hca.ids.push_back(id);
    return 0;
  }
  return fail(ENODEV);
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attributes, int* fields) {
  const Call call;
  const HcaState& hca = *static_cast<CmId*>(id)->hca;
  const auto index = hca.pkey_index(hca.options.interface_pkey);
  if (!index) return fail(ENOENT);
  attributes->pkey_index = *index;
  attributes->port_num = 1;
  attributes->qkey = kRdmaCmQkey;
  *fields = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
  return 0;
}

int rdma_join_multicast_ex(rdma_cm_id* verbs, rdma_cm_join_mc_attr_ex* attributes, void* context) {
  const Call call;
  auto& id = *static_cast<CmId*>(verbs);
  const HcaState& hca = *id.hca;
  const bool send_only = attributes->join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER;
  constexpr int kKernelNotSupported = 524;
  if (id.dead) return fail(EINVAL);
  if (attributes->addr->sa_family != (hca.infiniband() ? AF_INET6 : AF_INET)) return fail(kKernelNotSupported);
  if (hca.infiniband() && !hca.up) return fail(EADDRNOTAVAIL);
  if (send_only && !hca.options.send_only_joins) return fail(EOPNOTSUPP);
  if (send_only && hca.infiniband()) world->violation("OpenSM can drop a send-only member when a receiver leaves");

  CmJoin join{.context = context};
  std::memcpy(&join.address, attributes->addr, size_of(*attributes->addr));
  for (const CmJoin& other : id.joins) {
    if (std::memcmp(&other.address, &join.address, sizeof join.address) != 0) continue;
    world->violation("a join, even a failed one, stays on the id until it is left");
  }
  id.joins.push_back(join);
  if (hca.infiniband()) {
    join_infiniband(id, id.joins.back());
  } else {
    join_roce(id, id.joins.back(), send_only);
  }
  return 0;
}

int rdma_leave_multicast(rdma_cm_id* verbs, sockaddr* address) {
  const Call call;
  auto& id = *static_cast<CmId*>(verbs);
  for (auto join = id.joins.begin(); join != id.joins.end(); ++join) {
    if (std::memcmp(&join->address, address, size_of(*address)) != 0) continue;
    if (join->unacknowledged != 0) world->violation("leaving a group waits for its unacknowledged events");
    end_membership(*id.hca, *join);
    discard_events(id, &*join);
    id.joins.erase(join);
    return 0;
  }
  world->violation("leaving needs the very address that was joined");
  return fail(EADDRNOTAVAIL);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** out) {
  const Call call;
  require_non_blocking(channel->fd, "rdma_cm events");
  Mailbox<CmEvent>& mailbox = static_cast<CmChannel*>(channel)->mailbox;
  if (mailbox.events.empty()) return fail(EAGAIN);
  auto* event = new CmEvent{mailbox.take()};
  ++static_cast<CmId*>(event->id)->unacknowledged;
  if (event->join != nullptr) ++event->join->unacknowledged;
  *out = event;
  return 0;
}

int rdma_ack_cm_event(rdma_cm_event* verbs) {
  const Call call;
  auto* event = static_cast<CmEvent*>(verbs);
  --static_cast<CmId*>(event->id)->unacknowledged;
  if (event->join != nullptr) --event->join->unacknowledged;
  delete event;
  return 0;
}

}  // extern "C"
}  // namespace fanfare::fake
