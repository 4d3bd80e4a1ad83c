#pragma once

#include "transport/net/absent.h"
#include "transport/transport.h"

namespace fanfare {

// UD multicast on one InfiniBand or RoCE port. Throws Error, naming the cause and the cure, unless the only trouble is
// that the port is down.
std::unique_ptr<Transport> open_verbs_transport(const Config& config, const RailConfig& rail,
                                                IfAbsent if_absent = IfAbsent::kThrow);

}  // namespace fanfare
