#pragma once

#include <string>

#include "transport/descriptor.h"

namespace fanfare {

struct Listener {
  Descriptor socket;    // Listening, and non-blocking.
  std::string address;  // With the port that it took.
};

// Takes the first free port of "address:port" or "address:first-last". Throws Error.
Listener listen_on(const std::string& setting);

}  // namespace fanfare
