#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace fanfare {

namespace detail {
class Dispatcher;
}

// A delivered message. It and its views live until the handler returns; copy what must last.
class Message {
 public:
  // The payload, aligned to 8 bytes.
  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

  std::string_view topic() const { return topic_; }
  uint64_t stream() const { return stream_; }

  // Counts the stream's messages from 1, whatever their topic.
  uint64_t sequence() const { return sequence_; }

  // By the publisher's system clock, if the topic has `timestamps`.
  std::optional<std::chrono::system_clock::time_point> send_time() const {
    if (send_time_ == std::chrono::system_clock::time_point{}) return std::nullopt;
    return send_time_;
  }

 private:
  friend class detail::Dispatcher;

  std::span<const std::byte> bytes_;
  std::string_view topic_;
  uint64_t stream_ = 0;
  uint64_t sequence_ = 0;
  std::chrono::system_clock::time_point send_time_;
};

}  // namespace fanfare
