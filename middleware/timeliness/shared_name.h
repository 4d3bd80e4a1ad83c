#pragma once

#include <array>
#include <string>

#include "config/limits.h"
#include "middleware/sync/shared.h"

namespace fanfare {

// A topic's name that one thread publishes to others, without waiting or allocating.
class SharedName {
 public:
  void set(std::string_view name) {
    version_.set(version_.get() + 1);
    for (size_t i = 0; i < name.size(); ++i) letters_[i].set(name[i]);
    size_.set(name.size());
    version_.set(version_.get() + 1);
  }

  // Empty if it is changing.
  std::string get() const {
    const uint64_t version = version_.get();
    std::string name(size_.get(), '\0');
    for (size_t i = 0; i < name.size(); ++i) name[i] = letters_[i].get();
    return version % 2 == 0 && version == version_.get() ? name : "";
  }

 private:
  Shared<uint64_t> version_;  // Odd during a change.
  Shared<size_t> size_;
  std::array<Shared<char>, limits::kNameBytes> letters_;
};

}  // namespace fanfare
