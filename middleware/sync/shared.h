#pragma once

#include <atomic>
#include <cstddef>

namespace fanfare {

// Two cache lines, because processors fetch them in pairs.
inline constexpr size_t kFalseSharingBytes = 128;

// Never faults. On x86-64 the built-in fetches only to read, unless every user builds with -mprfchw.
inline void prefetch_to_write(const void* address) {
#if defined(__x86_64__)
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

// A value that one thread publishes to others. A reader also sees all that the writer did before.
template <typename T>
class Shared {
 public:
  Shared() = default;
  explicit Shared(T value) : value_(value) {}

  T get() const { return value_.load(std::memory_order_acquire); }
  void set(T value) { value_.store(value, std::memory_order_release); }

  // Leaves the readers' cache lines alone if nothing changed. Returns whether something did.
  bool update(T value) {
    if (value_.load(std::memory_order_relaxed) == value) return false;
    set(value);
    return true;
  }

 private:
  static_assert(std::atomic<T>::is_always_lock_free);
  std::atomic<T> value_{};
};

}  // namespace fanfare
