#pragma once

#include <string>
#include <vector>

namespace fanfare::cli {

// `fanfare top`: a live view of the domain, from the directory alone.
int run_top(const std::vector<std::string>& args);

}  // namespace fanfare::cli
