#pragma once

#include "tests/support/mlx5_stand_in/fabric.h"
#include "transport/verbs/joiner.h"
#include "transport/verbs/queue_pair.h"

namespace fanfare::test {

inline verbs::Port open_port_of(const stand_in::Adapter& adapter) {
  return verbs::open_port({.device = adapter.device()}, {}, adapter.rail());
}

// A queue pair with no transport above it, and the way to its own port. The card moves only when it is stepped.
struct BarePair {
  static constexpr uint32_t kQkey = 0x01234567;
  static constexpr uint32_t kPacketBytes = 1024;
  static constexpr uint32_t kReceiveDepth = 100;  // Fewer than the ring holds, so that their laps differ.

  explicit BarePair(const stand_in::AdapterOptions& options = {})
      : adapter(cards.add_adapter(options)),
        port(open_port_of(adapter)),
        slab({kPacketBytes, port.mtu(), kReceiveDepth}, -1),
        pair(port, kQkey, slab) {
    cards.pause(true);
  }

  verbs::Handle<ibv_ah, ibv_destroy_ah> own_address(bool with_grh = true) const {
    ibv_ah_attr address = verbs::roce_address(verbs::from_verbs(port.gid.gid), 0, 1, {.traffic_class = 104});
    address.dlid = port.attributes.lid;
    address.sl = 3;
    address.is_global = with_grh ? 1 : 0;
    return verbs::Handle<ibv_ah, ibv_destroy_ah>{ibv_create_ah(port.domain.get(), &address)};
  }

  const verbs::Queues& queues() const { return pair.queues(); }
  uint32_t number() const { return queues().pair->qp_num; }

  stand_in::Fabric cards;
  stand_in::Adapter adapter;
  verbs::Port port;
  verbs::Slab slab;
  verbs::QueuePair pair;
};

}  // namespace fanfare::test
