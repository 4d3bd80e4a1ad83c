// Messages that prove themselves: each is a function of its publisher's seed and its sequence, and starts with the
// seed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>

namespace fanfare::soak {

class Payload {
 public:
  static constexpr size_t kMaxBytes = 12'000;

  // An odd seed makes one message in 50 span several packets. An even one keeps them all small.
  Payload(uint64_t seed, uint64_t sequence) : seed_(seed), body_(static_cast<uint32_t>(mix(seed ^ mix(sequence)))) {
    const bool large = seed % 2 == 1 && body_() % 50 == 0;
    size_ = sizeof seed_ + 8 + body_() % (large ? kMaxBytes - 16 : 200);
  }

  size_t size() const { return size_; }

  void write(std::span<std::byte> bytes) const {
    std::memcpy(bytes.data(), &seed_, sizeof seed_);
    std::generate(bytes.begin() + sizeof seed_, bytes.end(),
                  [body = body_]() mutable { return static_cast<std::byte>(body() >> 8); });
  }

  bool matches(std::span<const std::byte> bytes) const {
    if (bytes.size() != size_ || seed_of(bytes) != seed_) return false;
    auto body = body_;
    for (const std::byte byte : bytes.subspan(sizeof seed_)) {
      if (byte != static_cast<std::byte>(body() >> 8)) return false;
    }
    return true;
  }

  static uint64_t seed_of(std::span<const std::byte> bytes) {
    uint64_t seed = 0;
    if (bytes.size() >= sizeof seed) std::memcpy(&seed, bytes.data(), sizeof seed);
    return seed;
  }

 private:
  static uint64_t mix(uint64_t value) {
    value *= 0x9e3779b97f4a7c15;
    return value ^ (value >> 32);
  }

  uint64_t seed_;
  std::minstd_rand body_;
  size_t size_ = 0;
};

}  // namespace fanfare::soak
