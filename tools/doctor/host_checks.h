// What can be told of a rail without sending anything.
#pragma once

#include <fanfare/config.h>
#include <fanfare/devices.h>

#include <filesystem>
#include <memory>

#include "tools/doctor/findings.h"
#include "transport/transport.h"

namespace fanfare::doctor {

// Opens the rail as a node would, so that each error is the very one that a node would get. Null if it cannot.
// An XDP rail is checked without attaching its program, and then opened as a UDP rail.
std::unique_ptr<Transport> open_and_check(const Config& config, const RailConfig& rail, Findings& findings);

void check_group_limit(const Config& config, const DevicePort& port, Findings& findings);

// `device_node` is -1 if unknown. `sysfs` is where that file system is mounted.
void check_cpu(int cpu, int device_node, const std::filesystem::path& sysfs, Findings& findings);

}  // namespace fanfare::doctor
