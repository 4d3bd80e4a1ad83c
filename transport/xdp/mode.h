// Which XDP mode a rail may use on a card. `auto` takes the fastest that costs the host none of its own packets.
#pragma once

#include <fanfare/config.h>

#include <string>

#include "transport/net/interface.h"
#include "transport/xdp/card.h"

namespace fanfare::xdp {

struct ModeChoice {
  XdpMode fastest = XdpMode::kGeneric;  // Never kAuto.
  bool pinned = false;                  // Otherwise a slower mode will do if the driver lacks this one.
  std::string advice;                   // For the log, if `auto` holds back from what the driver may have.
};

// Throws Error for a pinned mode that cannot work there.
ModeChoice choose_mode(const RailConfig& rail, const net::Interface& interface, const Card& card);

// Whether `choose_mode` gives zero copy on some card.
bool may_use_zero_copy(const RailConfig& rail);

}  // namespace fanfare::xdp
