#pragma once

#include <fanfare/node.h>

#include <array>

namespace fanfare {

// Keeps the code that a node's threads run from being unloaded by dlclose: Fanfare's own, which may be linked into a
// plugin, and the log handler's. It holds a reference to each such shared object, as dlopen does.
class CodePin {
 public:
  explicit CodePin(const LogHandler& on_log);
  CodePin(const CodePin&) = delete;
  CodePin& operator=(const CodePin&) = delete;

  // Destroy the handler and end the threads first.
  ~CodePin();

 private:
  static constexpr size_t kHandlerWords = sizeof(LogHandler) / sizeof(void*);

  std::array<void*, 1 + kHandlerWords> handles_{};
};

}  // namespace fanfare
