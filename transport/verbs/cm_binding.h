#pragma once

#include <rdma/rdma_cma.h>

#include "transport/verbs/port.h"

namespace fanfare::verbs {

// An rdma_cm id bound to one of this host's addresses. It has no queue pair, so it never attaches one.
class CmBinding {
 public:
  // Throws PortDown if no port has the address now.
  explicit CmBinding(uint32_t ipv4);

  const PortChoice& port() const { return port_; }
  rdma_cm_id* id() const { return id_.get(); }
  rdma_event_channel* channel() const { return channel_.get(); }

 private:
  Handle<rdma_event_channel, rdma_destroy_event_channel> channel_;
  Handle<rdma_cm_id, rdma_destroy_id> id_;
  PortChoice port_;
};

// librdmacm keeps each device that it has bound to open until it next lists them. Soft-RoCE cannot take a device away
// from a process, so its removal waits for this.
void close_removed_devices();

}  // namespace fanfare::verbs
