// Settings that work, where the site may have better ones. Only the site can tell, so advice is no warning.
#pragma once

#include <fanfare/config.h>
#include <fanfare/devices.h>

#include "tools/doctor/findings.h"
#include "transport/net/interface.h"

namespace fanfare::doctor {

// For a verbs rail on its active port.
void advise_on_port(const RailConfig& rail, const DevicePort& port, Findings& findings);

// For a UDP or XDP rail.
void advise_on_interface(const RailConfig& rail, const net::Interface& interface, Findings& findings);

}  // namespace fanfare::doctor
