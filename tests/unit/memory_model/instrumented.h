// Makes the product's own sources run under the checker. Include it before any of them.
//
// Inside namespace fanfare, `std::atomic` finds fanfare::std before ::std. That namespace replaces the few names that
// touch shared memory and passes on the rest, so the product needs no macro, template parameter or hook.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

#include "tests/unit/memory_model/checker.h"

namespace fanfare::std {

using namespace ::std;  // NOLINT(google-build-using-namespace)
using memory_model::Site;

template <typename T>
class atomic {  // NOLINT(readability-identifier-naming)
 public:
  static constexpr bool is_always_lock_free = ::std::atomic<T>::is_always_lock_free;

  atomic() : atomic(T{}) {}
  atomic(T value) : cell_(memory_model::make_cell(bits_of(value))) {}
  atomic(const atomic&) = delete;
  atomic& operator=(const atomic&) = delete;

  T load(memory_order order = memory_order_seq_cst, Site site = Site::here()) const {
    return value_of(memory_model::load(cell_, order, site));
  }
  void store(T value, memory_order order = memory_order_seq_cst, Site site = Site::here()) {
    memory_model::store(cell_, bits_of(value), order, site);
  }
  T exchange(T value, memory_order order = memory_order_seq_cst, Site site = Site::here()) {
    return value_of(memory_model::exchange(cell_, bits_of(value), order, site));
  }
  T fetch_or(T bits, memory_order order = memory_order_seq_cst, Site site = Site::here()) {
    return value_of(memory_model::fetch_or(cell_, bits_of(bits), order, site));
  }
  T fetch_add(T amount, memory_order order = memory_order_seq_cst, Site site = Site::here()) {
    return value_of(memory_model::fetch_add(cell_, bits_of(amount), order, site));
  }

 private:
  static uint64_t bits_of(T value) {
    uint64_t bits = 0;
    ::std::memcpy(&bits, &value, sizeof value);
    return bits;
  }
  static T value_of(uint64_t bits) {
    T value{};
    ::std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
  }

  memory_model::Cell* cell_;
};

inline void atomic_thread_fence(memory_order order, Site site = Site::here()) {
  memory_model::thread_fence(order, site);
}

inline void atomic_signal_fence(memory_order order, Site site = Site::here()) {
  memory_model::signal_fence(order, site);
}

inline void memcpy(void* to, const void* from, size_t size, Site site = Site::here()) {
  memory_model::copy(to, from, size, site);
}

namespace this_thread {
inline void sleep_for(chrono::nanoseconds /*unused*/, Site site = Site::here()) { memory_model::grace_period(site); }
}  // namespace this_thread

}  // namespace fanfare::std

// The real one comes first, so that the macros below rename only its users.
#include "middleware/ring/memory.h"

namespace fanfare {

// Stands in for a ring and all its mappings. Copies share the memory.
class TrackedRing {
 public:
  TrackedRing(uint64_t capacity, memory_model::Races races)
      : capacity_(capacity), bytes_(std::make_shared<std::vector<std::byte>>(2 * capacity)) {
    memory_model::track_ring(bytes_->data(), capacity, races);
  }

  std::byte* at(Position position) const { return bytes_->data() + position % capacity_; }
  std::byte* header() const { return header_->bytes.data(); }
  uint64_t capacity() const { return capacity_; }
  static int file() { return -1; }

 private:
  struct alignas(256) Header {
    std::array<std::byte, 1024> bytes;
  };

  uint64_t capacity_;
  std::shared_ptr<std::vector<std::byte>> bytes_;
  std::shared_ptr<Header> header_{new Header};
};

// Stands in for private memory, which would cost each execution two system calls.
class HeapMapping {
 public:
  static HeapMapping anonymous(size_t size, const auto&... /*placement*/) { return {std::vector<std::byte>(size)}; }

  std::byte* data() const { return bytes.empty() ? nullptr : bytes.data(); }
  size_t size() const { return bytes.size(); }

  mutable std::vector<std::byte> bytes;
};

}  // namespace fanfare

#define RingMemory TrackedRing
#define Mapping HeapMapping
