#pragma once

#include <string>
#include <vector>

namespace fanfare::cli {

int run_qualify(const std::vector<std::string>& args);

}  // namespace fanfare::cli
