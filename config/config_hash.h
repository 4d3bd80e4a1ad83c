// A configuration's identity. Any thread.
#pragma once

#include <fanfare/config.h>

#include <cstdint>
#include <string>

namespace fanfare {

// Every setting with its default applied, and `topics` in order of precedence, as YAML that loads back.
std::string effective_yaml(const Config& config);

// Equal for equal effective settings. `name` is left out, since it tells nodes apart and changes nothing they do.
uint64_t config_hash(const Config& config);

}  // namespace fanfare
