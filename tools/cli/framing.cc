#include "tools/cli/framing.h"

#include <fanfare/error.h>

#include <algorithm>
#include <cstdint>

namespace fanfare::cli {
namespace {

constexpr size_t kReadBytes = 64 << 10;
constexpr size_t kLengthBytes = 2;

}  // namespace

void append_framed(Format format, std::string_view message, std::string& output) {
  if (format == Format::kU16) {
    if (message.size() > UINT16_MAX) {
      throw Error("a message of " + std::to_string(message.size()) +
                  " bytes is too large for --format u16, which holds 65535; use --format whole");
    }
    output += {static_cast<char>(message.size() >> 8), static_cast<char>(message.size())};
  }
  output += message;
  if (format == Format::kLines) output += '\n';
}

std::span<char> Splitter::space() {
  if (begin_ > 0) std::copy_n(buffer_.data() + begin_, leftover(), buffer_.data());
  end_ = leftover();
  begin_ = 0;
  buffer_.resize(std::max(buffer_.size(), end_ + kReadBytes));
  return {buffer_.data() + end_, kReadBytes};
}

void Splitter::commit(size_t size) {
  end_ += size;
  at_end_ = size == 0;
}

std::optional<std::string_view> Splitter::next() {
  const std::string_view rest{buffer_.data() + begin_, leftover()};
  switch (format_) {
    case Format::kLines:
      if (const size_t size = rest.find('\n', searched_); size != std::string_view::npos) return take(0, size, 1);
      searched_ = rest.size();
      if (at_end_ && !rest.empty()) return take(0, rest.size(), 0);
      break;
    case Format::kU16:
      if (rest.size() >= kLengthBytes) {
        const size_t size = static_cast<uint8_t>(rest[0]) << 8 | static_cast<uint8_t>(rest[1]);
        if (rest.size() >= kLengthBytes + size) return take(kLengthBytes, size, 0);
      }
      break;
    case Format::kWhole:
      if (at_end_ && !took_any_) return take(0, rest.size(), 0);
      break;
  }
  return std::nullopt;
}

std::string_view Splitter::take(size_t prefix, size_t size, size_t suffix) {
  const std::string_view message{buffer_.data() + begin_ + prefix, size};
  begin_ += prefix + size + suffix;
  searched_ = 0;
  took_any_ = true;
  return message;
}

}  // namespace fanfare::cli
