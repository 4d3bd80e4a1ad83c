#pragma once

#include <fanfare/config.h>

#include "tools/doctor/findings.h"

namespace fanfare::doctor {

// On an mlx5 adapter, says whether `mlx5_direct` works and what it gains. The rail must have opened.
void check_direct_queues(const Config& config, const RailConfig& rail, Findings& findings);

}  // namespace fanfare::doctor
