#pragma once

#include <string>
#include <vector>

namespace fanfare::cli {

int run_escape(const std::vector<std::string>& args);
int run_unescape(const std::vector<std::string>& args);

}  // namespace fanfare::cli
