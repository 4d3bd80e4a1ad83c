// Set-up calls throw these. The data path throws nothing.
#pragma once

#include <fanfare/export.h>

#include <stdexcept>

namespace fanfare {

// `what()` names the cause and the cure.
class FANFARE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A mistake in the configuration, or a topic or pattern that it does not allow.
class FANFARE_API ConfigError : public Error {
 public:
  using Error::Error;
};

}  // namespace fanfare
