// A file or pipe that `pub` reads, perhaps many times. Its calls throw Error, naming it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "transport/descriptor.h"

namespace fanfare::cli {

class Input {
 public:
  // "-" is standard input. With `keep`, what comes through a pipe is kept in memory for later passes.
  Input(std::string path, bool keep);

  const std::string& name() const { return name_; }

  // The size in bytes, which a pipe does not have until it has been kept to its end.
  std::optional<uint64_t> size() const { return size_; }

  // Returns how many bytes, or nothing if none came in time. After 0, for the end, the next pass starts.
  std::optional<size_t> read(std::span<char> into, std::chrono::milliseconds patience);

 private:
  void open();
  void end_pass();
  [[noreturn]] void fail(const std::string& cure) const;

  std::string path_;
  std::string name_;
  Descriptor source_;
  Descriptor kept_;
  bool reopens_ = false;  // So that a long list of files holds one descriptor at a time.
  off_t start_ = 0;
  std::optional<uint64_t> size_;
};

}  // namespace fanfare::cli
