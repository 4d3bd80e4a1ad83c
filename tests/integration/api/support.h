// Whole nodes with real threads, on loopback, each test in a domain of its own.
#pragma once

#include <fanfare/fanfare.h>
#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <string>

#include "tests/integration/api/listener.h"

namespace fanfare::test {

// The first is the default. The others switch shared memory off, so that two nodes of one process use the rails.
enum class Path { kSharedMemory, kUdp, kMirror, kFailover };

inline std::string name_of(const testing::TestParamInfo<Path>& path) {
  return Texts{"SharedMemory", "Udp", "Mirror", "Failover"}[static_cast<size_t>(path.param)];
}

inline auto one_rail() { return testing::Values(Path::kSharedMemory, Path::kUdp); }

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

// A node with these settings reaches a publisher only by the rails, as one on another host would.
inline Config as_remote(Config config) {
  config.shared_memory = false;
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

}  // namespace fanfare::test
