#pragma once

#include "transport/verbs/cm_binding.h"

namespace fanfare::verbs {

// Binds to the address that the rail names by interface, subnet or device. A rail that names none gets the first HCA
// port that has an address. Throws PortDown, Absent or Error.
CmBinding bind_rail(const RailConfig& rail);

// The port of a rail that does without rdma_cm. Throws Absent or Error.
PortChoice choose_directly(const RailConfig& rail);

}  // namespace fanfare::verbs
