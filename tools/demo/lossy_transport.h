// Packet loss without privilege, for the demo and for tests. Give the factory to NodeAccess::open.
#pragma once

#include <atomic>
#include <cstdint>

#include "transport/transport.h"

namespace fanfare {

// Any thread may read the counts, or change `probability` while the node runs.
struct PacketLoss {
  std::atomic<double> probability{0};
  std::atomic<uint64_t> arrived{0};  // Dropped or not.
  std::atomic<uint64_t> dropped{0};
};

// Rails from `open_rail` that drop datagrams at random as they arrive, so that each node loses different ones. `loss`
// must outlive them.
TransportFactory lossy(TransportFactory open_rail, PacketLoss& loss, uint64_t seed);

}  // namespace fanfare
