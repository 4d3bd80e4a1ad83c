// A configuration's identity. Any thread.
#pragma once

#include <fanfare/config.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/keys.h"

namespace fanfare {

// Those of a section's `keys` that `effective_yaml` prints. `defaults` is the same table for an untouched section.
std::vector<Key> keys_to_print(const std::vector<Key>& keys, const std::vector<Key>& defaults,
                               std::span<const std::string_view> in_1_0);

// Every setting with its default applied, and `topics` in order of precedence, as YAML that loads back. A key added
// after release 1.0 is left out while it has its default, so that 1.0 loads the text and gives it the same hash.
std::string effective_yaml(const Config& config);

// Equal for equal effective settings. `name` is left out, since it tells nodes apart and changes nothing they do.
uint64_t config_hash(const Config& config);

}  // namespace fanfare
