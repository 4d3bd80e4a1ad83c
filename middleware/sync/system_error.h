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
  if (error == ENFILE) text += ". The host has run out of open files: raise fs.file-max";
  if (error == EAGAIN)
    text += ". After mlockall, every buffer is locked: raise ulimit -l, or lower the topics' `buffer`";
  throw Error(text);
}

}  // namespace fanfare
