// How messages lie in a file or a pipe: `--format`.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fanfare::cli {

enum class Format { kLines, kU16, kWhole };

// Throws Error for a message that the format cannot hold.
void append_framed(Format format, std::string_view message, std::string& output);

// Cuts one file into messages. Fill `space`, say how much with `commit`, and take messages until there are none.
class Splitter {
 public:
  explicit Splitter(Format format) : format_(format) {}

  // Ends the life of the views that `next` gave.
  std::span<char> space();

  // 0 is the end of the file.
  void commit(size_t size);

  std::optional<std::string_view> next();

  // Bytes that are not yet a message. After the end of the file, any are a truncated one.
  size_t leftover() const { return end_ - begin_; }

 private:
  std::string_view take(size_t prefix, size_t size, size_t suffix);

  Format format_;
  std::vector<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t searched_ = 0;  // After `begin_`, so that a long line is searched once.
  bool at_end_ = false;
  bool took_any_ = false;
};

}  // namespace fanfare::cli
