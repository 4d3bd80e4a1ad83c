#include "transport/verbs/sa_client.h"

#include <endian.h>
#include <infiniband/umad.h>

#include "transport/close_on_fork.h"

namespace fanfare::verbs {
namespace {

constexpr int kManagementQueuePair = 1;
constexpr int kTimeoutMilliseconds = 300;
constexpr int kRetries = 2;
constexpr uint64_t kSaWellKnownGuid = 0x0200'0000'0000'0002;

// The component mask of a PathRecord, which rdma-core's headers do not name.
constexpr uint64_t kPathDestinationGid = 1 << 2;
constexpr uint64_t kPathSourceGid = 1 << 3;
constexpr uint64_t kPathDestinationLid = 1 << 4;
constexpr uint64_t kPathCount = 1 << 12;
constexpr uint64_t kPathPkey = 1 << 13;

// The kernel's header, whose length depends on its ABI, then the packet.
class Datagram {
 public:
  void* header() { return bytes_.data(); }
  umad_sa_packet& packet() { return *static_cast<umad_sa_packet*>(umad_get_mad(header())); }

 private:
  alignas(ib_user_mad) std::array<std::byte, sizeof(ib_user_mad) + sizeof(umad_sa_packet)> bytes_{};
};

void address_to_sa(Datagram& datagram, const Port& port) {
  umad_set_addr(datagram.header(), port.attributes.sm_lid, kManagementQueuePair, port.attributes.sm_sl,
                static_cast<int>(UMAD_QKEY));
  umad_set_pkey(datagram.header(), port.management_pkey_index);
  if ((port.attributes.flags & IBV_QPF_GRH_REQUIRED) == 0) return;
  ib_mad_addr_t& address = *umad_get_mad_addr(datagram.header());
  address.grh_present = 1;
  address.ib_gid.global.subnet_prefix = port.gid.gid.global.subnet_prefix;
  address.ib_gid.global.interface_id = htobe64(kSaWellKnownGuid);
}

}  // namespace

SaClient::SaClient(const Port& port) : port_(port), umad_port_(umad_open_port(port.device.c_str(), port.number)) {
  if (umad_port_ >= 0) agent_ = umad_register(umad_port_, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, nullptr);
  if (agent_ >= 0) {
    close_on_fork(descriptor());
    return;
  }
  if (umad_port_ >= 0) umad_close_port(umad_port_);
  throw Error("cannot open the umad device of " + port.name() +
              ", which `join: direct` needs on InfiniBand. Run `modprobe ib_umad` and give this user read and write "
              "access to /dev/infiniband/umad*");
}

SaClient::~SaClient() { umad_close_port(umad_port_); }

int SaClient::descriptor() const { return umad_get_fd(umad_port_); }

std::optional<uint32_t> SaClient::send(uint8_t method, uint16_t attribute, uint64_t components, const void* record,
                                       size_t size) {
  Datagram datagram;
  address_to_sa(datagram, port_);
  umad_sa_packet& packet = datagram.packet();
  packet.mad_hdr = {.base_version = UMAD_BASE_VERSION,
                    .mgmt_class = UMAD_CLASS_SUBN_ADM,
                    .class_version = UMAD_SA_CLASS_VERSION,
                    .method = method,
                    .tid = htobe64(++last_transaction_),
                    .attr_id = htobe16(attribute)};
  packet.comp_mask = htobe64(components);
  std::memcpy(packet.data, record, size);
  if (umad_send(umad_port_, agent_, datagram.header(), sizeof packet, kTimeoutMilliseconds, kRetries) != 0) return {};
  return last_transaction_;
}

std::optional<SaReply> SaClient::receive(std::chrono::milliseconds wait) {
  Datagram datagram;
  int length = sizeof(umad_sa_packet);
  if (umad_poll(umad_port_, static_cast<int>(wait.count())) != 0) return {};
  if (umad_recv(umad_port_, datagram.header(), &length, 0) < 0) return {};

  // The kernel owns the high half of the id. After a timeout it hands back the request itself.
  const umad_sa_packet& packet = datagram.packet();
  SaReply reply{.transaction = static_cast<uint32_t>(be64toh(packet.mad_hdr.tid))};
  const uint16_t status = be16toh(packet.mad_hdr.status);
  const bool busy_or_unsupported = (status & 0xff) != 0;
  if (umad_status(datagram.header()) == 0 && !busy_or_unsupported) reply.status = status >> 8;
  std::memcpy(reply.data.data(), packet.data, reply.data.size());
  return reply;
}

std::optional<ibv_path_record> SaClient::path_to(uint16_t lid, const Gid& gid) {
  const ibv_path_record query{.dgid = to_verbs(gid),
                              .sgid = port_.gid.gid,
                              .dlid = htobe16(lid),
                              .reversible_numpath = 1,
                              .pkey = htobe16(port_.pkey)};
  const uint64_t destination = gid == Gid{} ? kPathDestinationLid : kPathDestinationGid;
  const auto transaction =
      request(UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, destination | kPathSourceGid | kPathCount | kPathPkey, query);
  if (!transaction) return {};
  while (const auto reply = receive(std::chrono::milliseconds{kTimeoutMilliseconds * (kRetries + 2)})) {
    if (reply->transaction != transaction) continue;
    if (reply->status != UMAD_SA_STATUS_SUCCESS) break;
    return reply->record<ibv_path_record>();
  }
  return {};
}

}  // namespace fanfare::verbs
