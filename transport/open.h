#pragma once

#include "transport/transport.h"

namespace fanfare {

// The TransportFactory of a real node: it opens the back end that the rail names, and never another.
std::unique_ptr<Transport> open_transport(const Config& config, const RailConfig& rail);

}  // namespace fanfare
