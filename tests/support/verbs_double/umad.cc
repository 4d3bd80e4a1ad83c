// libibumad, and the subnet administrator that answers through it.
#include <endian.h>
#include <infiniband/sa.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa_mcm.h>
#include <poll.h>

#include <cstring>

#include "tests/support/verbs_double/model.h"

namespace fanfare::fake {
namespace {

constexpr uint64_t kJoinComponents = 0x10003;
constexpr uint64_t kCreateComponents = 0x130c7;
constexpr uint8_t kResponse = 0x80;

struct Reply {
  uint32_t error = 0;
  umad_sa_packet packet{};
};

struct OpenPort : Object {
  HcaState* hca = nullptr;
  Mailbox<Reply> replies;
};

std::map<int, std::unique_ptr<OpenPort>> ports;  // By descriptor.

ib_user_mad& header_of(void* umad) { return *static_cast<ib_user_mad*>(umad); }

bool is_well_addressed(const HcaState& hca, const ib_mad_addr_t& to, const umad_hdr& header) {
  return be32toh(to.qpn) == 1 && be32toh(to.qkey) == UMAD_QKEY && hca.pkey_index(0xffff) == to.pkey_index &&
         (to.grh_present != 0) == hca.options.grh_required && header.base_version == 1 &&
         header.mgmt_class == UMAD_CLASS_SUBN_ADM && header.class_version == 2;
}

void describe(umad_sa_mcmember_record& record, const GroupRecord& group) {
  record.qkey = htobe32(group.qkey);
  record.mlid = htobe16(group.mlid);
  record.mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, mtu_code(group.mtu));
  record.tclass = group.traffic_class;
  record.pkey = htobe16(group.pkey);
  record.rate = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, group.rate);
  record.sl_flow_hop = umad_sa_mcm_set_sl_flow_hop(group.service_level, 0, 0);
}

int serve_membership(const HcaState& hca, uint8_t method, uint64_t components, umad_sa_mcmember_record& record) {
  const auto mgid = std::bit_cast<Gid>(record.mgid);
  if (method == UMAD_METHOD_GET) {
    const auto group = world->groups.find({hca.options.network, mgid});
    if (group == world->groups.end()) return UMAD_SA_STATUS_NO_RECORDS;
    describe(record, group->second.record);
    return UMAD_SA_STATUS_SUCCESS;
  }
  const uint64_t needed = method == UMAD_METHOD_SET ? kCreateComponents : kJoinComponents;
  if ((components & needed) != needed) return UMAD_SA_STATUS_INSUF_COMPS;
  if (std::bit_cast<Gid>(record.portgid) != hca.gid()) return UMAD_SA_STATUS_INVALID_GID;
  if ((record.scope_state & 0xf) != UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER) return UMAD_SA_STATUS_REQ_INVALID;
  if (method == UMAD_SA_METHOD_DELETE) return world->leave(hca, mgid);

  GroupRecord terms{.qkey = be32toh(record.qkey),
                    .mtu = 128U << (record.mtu & 7),
                    .service_level = static_cast<uint8_t>(be32toh(record.sl_flow_hop) >> 28),
                    .traffic_class = record.tclass,
                    .pkey = be16toh(record.pkey)};
  const int status = world->join(hca, mgid, terms, (components & UMAD_SA_MCM_COMP_MASK_MTU) != 0);
  if (status == UMAD_SA_STATUS_SUCCESS) describe(record, terms);
  return status;
}

int serve_path(const HcaState& asker, ibv_path_record& path) {
  ++world->counts.path_requests;
  for (const HcaState& hca : world->hcas) {
    if (hca.options.network != asker.options.network || hca.gid() != gid_of(path.dgid)) continue;
    path.dlid = htobe16(hca.lid);
    path.qosclass_sl = htobe16(Fabric::kPathServiceLevel);
    path.rate = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, IBV_RATE_20_GBPS);
    return UMAD_SA_STATUS_SUCCESS;
  }
  return UMAD_SA_STATUS_NO_RECORDS;
}

template <class Record>
int edit_record(umad_sa_packet& packet, auto serve) {
  Record record;
  std::memcpy(&record, packet.data, sizeof record);
  const int status = serve(record);
  std::memcpy(packet.data, &record, sizeof record);
  return status;
}

void answer(const HcaState& hca, umad_sa_packet& packet) {
  umad_hdr& header = packet.mad_hdr;
  const int status = be16toh(header.attr_id) == UMAD_SA_ATTR_PATH_REC
                         ? edit_record<ibv_path_record>(packet, [&](auto& path) { return serve_path(hca, path); })
                         : edit_record<umad_sa_mcmember_record>(packet, [&](auto& record) {
                             return serve_membership(hca, header.method, be64toh(packet.comp_mask), record);
                           });
  header.status = htobe16(static_cast<uint16_t>(status << 8));
  header.method |= kResponse;
}

}  // namespace

extern "C" {

int umad_open_port(const char* device, int port) {
  const Lock lock;
  for (HcaState& hca : world->hcas) {
    if (std::string{device} != hca.device.name || port != 1 || !hca.present || !hca.infiniband()) continue;
    if (!hca.options.umad_access) return -EIO;
    auto opened = std::make_unique<OpenPort>();
    opened->hca = &hca;
    const int descriptor = opened->replies.bell.get();
    ports[descriptor] = std::move(opened);
    return descriptor;
  }
  return -ENODEV;
}

int umad_close_port(int port) {
  const Lock lock;
  ports.erase(port);
  return 0;
}

int umad_register(int /*port*/, int kind, int version, uint8_t rmpp, long /*methods*/[]) {
  return kind == UMAD_CLASS_SUBN_ADM && version == 2 && rmpp == 0 ? 0 : -EPERM;
}

int umad_get_fd(int port) { return port; }
void* umad_get_mad(void* umad) { return static_cast<std::byte*>(umad) + sizeof(ib_user_mad); }
ib_mad_addr_t* umad_get_mad_addr(void* umad) { return &header_of(umad).addr; }
int umad_status(void* umad) { return static_cast<int>(header_of(umad).status); }

int umad_set_addr(void* umad, int lid, int queue_pair, int service_level, int qkey) {
  ib_mad_addr_t& address = header_of(umad).addr;
  address.lid = htobe16(static_cast<uint16_t>(lid));
  address.qpn = htobe32(queue_pair);
  address.sl = static_cast<uint8_t>(service_level);
  address.qkey = htobe32(qkey);
  return 0;
}

int umad_set_pkey(void* umad, int index) {
  header_of(umad).addr.pkey_index = static_cast<uint16_t>(index);
  return 0;
}

// A timeout is instant here. It hands back the request itself, as the kernel does.
int umad_send(int port, int /*agent*/, void* umad, int length, int timeout, int /*retries*/) {
  const Lock lock;
  OpenPort& opened = *ports.at(port);
  const HcaState& hca = *opened.hca;
  const ib_mad_addr_t& to = header_of(umad).addr;
  Reply reply{.packet = *static_cast<umad_sa_packet*>(umad_get_mad(umad))};
  if (!hca.present) return -EIO;
  if (length != 256 || timeout <= 0) world->violation("a request is 256 bytes, and needs a timeout to get its reply");

  reply.packet.mad_hdr.tid |= htobe64(uint64_t{0xa9e47} << 32);
  world->counts.join_requests += reply.packet.mad_hdr.method == UMAD_METHOD_SET ? 1 : 0;
  if (world->silent || !hca.up || be16toh(to.lid) != world->manager_lid ||
      !is_well_addressed(hca, to, reply.packet.mad_hdr)) {
    reply.error = ETIMEDOUT;
  } else {
    answer(hca, reply.packet);
  }
  opened.replies.post(reply);
  return 0;
}

int umad_poll(int port, int timeout) {
  pollfd watched{port, POLLIN, 0};
  return poll(&watched, 1, timeout) == 1 ? 0 : -ETIMEDOUT;
}

int umad_recv(int port, void* umad, int* length, int /*timeout*/) {
  const Lock lock;
  Mailbox<Reply>& replies = ports.at(port)->replies;
  if (replies.events.empty()) return -EWOULDBLOCK;
  const Reply reply = replies.take();
  header_of(umad).status = reply.error;
  *length = sizeof reply.packet;
  std::memcpy(umad_get_mad(umad), &reply.packet, sizeof reply.packet);
  return 0;
}

}  // extern "C"
}  // namespace fanfare::fake
