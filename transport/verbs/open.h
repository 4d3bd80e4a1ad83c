#pragma once

#include "transport/direct_trial.h"
#include "transport/net/absent.h"
#include "transport/transport.h"

namespace fanfare {

// UD multicast on one InfiniBand or RoCE port. Throws Error, naming the cause and the cure, unless the only trouble is
// that the port is down.
std::unique_ptr<Transport> open_verbs_transport(const Config& config, const RailConfig& rail,
                                                IfAbsent if_absent = IfAbsent::kThrow);

namespace verbs {

// As fanfare::try_direct_queues, for a verbs rail.
std::optional<DirectTrial> try_direct_queues(const Config& config, const RailConfig& rail);

}  // namespace verbs
}  // namespace fanfare
