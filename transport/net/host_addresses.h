#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "transport/net/interface.h"

namespace fanfare::net {

// This host's IPv4 addresses. The control side writes and the data side reads, so an answer may be out of date.
class HostAddresses {
 public:
  void set(const std::vector<Interface>& interfaces) {
    size_t count = 0;
    for (const Interface& interface : interfaces) {
      if (interface.address == 0) continue;
      if (count < addresses_.size()) addresses_[count].store(interface.address, std::memory_order_relaxed);
      ++count;
    }
    count_.store(count, std::memory_order_release);
  }

  // On a host with more addresses than it keeps, any may be the host's.
  bool may_contain(uint32_t address) const {
    const size_t count = count_.load(std::memory_order_acquire);
    return count > addresses_.size() ||
           std::any_of(addresses_.begin(), addresses_.begin() + count,
                       [&](const auto& own) { return own.load(std::memory_order_relaxed) == address; });
  }

 private:
  std::array<std::atomic<uint32_t>, 64> addresses_{};
  std::atomic<size_t> count_{0};
};

}  // namespace fanfare::net
