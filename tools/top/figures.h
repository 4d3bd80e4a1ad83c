// Numbers, rounded to be read at a glance.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "transport/clock.h"

namespace fanfare::top {

std::string count_text(double count);                        // "12.3k"
std::string bytes_text(double bytes);                        // "1.5MiB"
std::string duration_text(Duration duration);                // "250us", "3.5h"
std::string percent_text(double fraction);                   // "12%"
std::string id_text(uint64_t id);                            // 16 hexadecimal digits.
std::string counted(uint64_t count, std::string_view noun);  // "1 gap", "12.3k gaps"

}  // namespace fanfare::top
