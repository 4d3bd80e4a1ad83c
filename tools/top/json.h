#pragma once

#include <string>

#include "tools/top/view.h"

namespace fanfare::top {

// One line of ASCII. Ids are hexadecimal strings, since a JSON number cannot hold 64 bits.
std::string to_json(const View& view);

}  // namespace fanfare::top
