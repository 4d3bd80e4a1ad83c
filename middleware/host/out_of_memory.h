#pragma once

#include <fanfare/error.h>

#include <new>

namespace fanfare {

// Throws an Error that was made in advance, since making one allocates.
[[noreturn]] void throw_out_of_memory();

// Calls `action`, and reports a failed allocation as Error, which is all that a set-up call may throw.
template <typename Action>
decltype(auto) reporting_out_of_memory(Action&& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    throw_out_of_memory();
  }
}

}  // namespace fanfare
