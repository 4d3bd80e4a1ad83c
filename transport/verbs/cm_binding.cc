#include "transport/verbs/cm_binding.h"

#include "transport/close_on_fork.h"

namespace fanfare::verbs {

CmBinding::CmBinding(uint32_t ipv4) : channel_(rdma_create_event_channel()) {
  rdma_cm_id* id = nullptr;
  if (!channel_ || rdma_create_id(channel_.get(), &id, nullptr, RDMA_PS_UDP) != 0) {
    throw Error("cannot open rdma_cm: " + error_text() + ". Run `modprobe rdma_ucm`, or use `join: direct`");
  }
  id_.reset(id);
  make_non_blocking(channel_->fd);
  close_on_fork(channel_->fd);

  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(ipv4)}};
  if (rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&address)) != 0 || id->verbs == nullptr) {
    throw PortDown("no RDMA port has the rail's address. `fanfare devices` lists those that have one");
  }
  port_ = {.device = id->verbs->device->name, .number = id->port_num, .ipv4 = ipv4};

  ibv_qp_attr initial{.qp_state = IBV_QPS_INIT};
  int mask = 0;
  if (rdma_init_qp_attr(id, &initial, &mask) == 0 && (mask & IBV_QP_PKEY_INDEX) != 0) {
    port_.pkey_index = initial.pkey_index;
  }
}

void close_removed_devices() {
  if (ibv_context** remaining = rdma_get_devices(nullptr)) rdma_free_devices(remaining);
}

}  // namespace fanfare::verbs
