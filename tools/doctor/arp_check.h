// By default Linux answers ARP for any of its addresses on any interface. With two interfaces in one subnet, peers may
// so learn the wrong port's MAC address, and send it the rail's NAKs and repairs. RoCE takes its routes from ARP too.
#pragma once

#include <filesystem>

#include "tools/doctor/findings.h"
#include "transport/net/interface.h"

namespace fanfare::doctor {

// Warns of each other interface that would answer for this one. `procfs` is where that file system is mounted.
void check_arp(const net::Interface& interface, const std::filesystem::path& procfs, Findings& findings);

}  // namespace fanfare::doctor
