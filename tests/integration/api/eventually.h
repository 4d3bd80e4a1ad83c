// Waiting on a condition.
#pragma once

#include <chrono>
#include <thread>

namespace fanfare::test {

using namespace std::chrono_literals;

// Only a failing test waits this long.
inline constexpr std::chrono::seconds kPatience{60};

// Allocates nothing, so that a test may count allocations across it.
template <typename Condition>
[[nodiscard]] bool eventually(Condition&& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(100us);
  }
  return true;
}

}  // namespace fanfare::test
