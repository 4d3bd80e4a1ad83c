// Proves on the adapter itself that its queues can be written directly, before a rail relies on that. Control side.
#pragma once

#include <optional>

#include "transport/verbs/port.h"

namespace fanfare::verbs {

class SelfTest {
 public:
  // Throws Error if the adapter is of another kind or fails, and PortDown if the port does. The verdict is kept,
  // because reaching a bad one takes seconds.
  void require_pass(Port& port, const Config& config, const RailConfig& rail);

 private:
  std::optional<std::string> failure_;  // Empty after a pass.
};

}  // namespace fanfare::verbs
