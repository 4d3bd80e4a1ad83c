#pragma once

#include <fanfare/error.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace fanfare {

// For a failed call that takes descriptors or memory, with the cure for running out of either.
[[noreturn]] inline void throw_resource_error(const std::string& attempt) {
  const int error = errno;
  std::string text = "cannot " + attempt + ": " + std::generic_category().message(error);
  if (error == EMFILE) text += ". Raise the limit on open files (ulimit -n): each shared stream takes one";
  if (error == ENOMEM) text += ". Lower the topics' `buffer`, or raise ulimit -v or vm.max_map_count";
  throw Error(text);
}

}  // namespace fanfare
