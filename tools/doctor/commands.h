// The commands for the person with the hardware. Each takes its arguments and returns an exit status.
#pragma once

#include <string>
#include <vector>

namespace fanfare::cli {

int run_devices(const std::vector<std::string>& args);
int run_doctor(const std::vector<std::string>& args);

}  // namespace fanfare::cli
