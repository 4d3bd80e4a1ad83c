// Whole nodes with real threads, on loopback, each test in a domain of its own.
#pragma once

#include <fanfare/fanfare.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstring>
#include <random>
#include <string>
#include <vector>

namespace fanfare::testing {

using namespace std::chrono_literals;

// Only a failing test waits this long.
inline constexpr auto kPatience = 60s;

enum class Path { kUdp, kSharedMemory, kMirror, kFailover };

inline Config config_for(Path path, TopicConfig topic = {}) {
  Config config;
  config.domain = "test-" + std::to_string(std::random_device{}());
  config.shared_memory = path == Path::kSharedMemory;
  if (path == Path::kMirror || path == Path::kFailover) {
    config.rails = {RailConfig{}, RailConfig{.udp_port = 17381}};
    config.redundancy = path == Path::kMirror ? Redundancy::kMirror : Redundancy::kFailover;
  }
  if (!topic.buffer) topic.buffer = 256 << 10;
  // Two busy cores can stall a healthy subscriber for seconds.
  if (topic.evict_after == TopicConfig{}.evict_after) topic.evict_after = kPatience;
  config.topics = {topic};
  return config;
}

// Every byte depends on the message's number and its own place.
inline std::string payload(uint64_t number, size_t size) {
  std::string text(size, '\0');
  for (size_t i = 0; i < size; i += 8) {
    const uint64_t word = (number << 32 | i) * 0x9e3779b97f4a7c15;
    std::memcpy(text.data() + i, &word, std::min<size_t>(8, size - i));
  }
  return text;
}

inline std::span<const std::byte> bytes_of(const std::string& text) { return std::as_bytes(std::span{text}); }

template <typename Condition>
[[nodiscard]] bool eventually(Condition&& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    sched_yield();
  }
  return true;
}

// Keeps all that a subscriber is given.
struct Recorder {
  explicit Recorder(Subscriber opened) : subscriber(std::move(opened)) {}

  void poll() {
    subscriber.poll([&](const Message& message) { messages.emplace_back(message.text()); },
                    [&](const Event& event) {
                      events.push_back(
                          {.kind = event.kind, .sequence = event.sequence, .count = event.count, .cause = event.cause});
                      if (event.kind == EventKind::kLoss) lost += event.count;
                    });
  }

  template <typename Condition>
  [[nodiscard]] bool until(Condition&& condition) {
    return eventually([&] {
      poll();
      if (condition()) return true;
      subscriber.wait(10ms);
      return false;
    });
  }

  [[nodiscard]] bool until_count(size_t count) {
    return until([&] { return messages.size() + lost >= count; });
  }

  [[nodiscard]] bool until_event(EventKind kind) {
    return until([&] { return find(kind) != nullptr; });
  }

  const Event* find(EventKind kind) const {
    for (const Event& event : events) {
      if (event.kind == kind) return &event;
    }
    return nullptr;
  }

  Subscriber subscriber;
  std::vector<std::string> messages;
  std::vector<Event> events;
  uint64_t lost = 0;
};

}  // namespace fanfare::testing
