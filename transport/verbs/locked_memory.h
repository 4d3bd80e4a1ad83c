// The limit on what a process may register with its RDMA devices, and on their queues.
#pragma once

#include <fanfare/error.h>

#include <cstddef>
#include <optional>

namespace fanfare::verbs {

class OutOfLockedMemory : public Error {
 public:
  using Error::Error;
};

// In bytes. None if it is unlimited, or this thread is exempt.
std::optional<size_t> locked_memory_limit();

}  // namespace fanfare::verbs
