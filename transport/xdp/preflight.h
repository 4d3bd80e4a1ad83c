// What an XDP rail needs from its host, and what to tell the user when that is missing.
#pragma once

#include <fanfare/config.h>

#include <string>
#include <vector>

#include "transport/net/interface.h"
#include "transport/xdp/card.h"

namespace fanfare::xdp {

// For a step of set-up that the kernel refused with this errno value.
Error refusal(const std::string& what, int error);

// Each throws Error.
void check_kernel();
void check_frame_size(const RailConfig& rail);
Card check_card(const RailConfig& rail, const net::Interface& interface);
std::vector<int> queues_to_serve(const RailConfig& rail, const net::Interface& interface, const Card& card);

}  // namespace fanfare::xdp
