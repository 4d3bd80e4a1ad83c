// Ordering between the processor and an adapter. The barriers are the instructions that rdma-core 44 uses in the same
// places. C++'s fences will not do: they order neither write-combined memory nor what a device observes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace fanfare::mlx5 {

// The unit of a send queue, and what a processor can write to the adapter in one transaction.
inline constexpr size_t kBlockBytes = 64;

#if defined(__x86_64__)

inline constexpr bool kProcessorIsSupported = true;

// Earlier stores to memory reach the adapter before later ones.
[[gnu::always_inline]] inline void to_device_barrier() { asm volatile("" ::: "memory"); }

// Later loads from memory that the adapter writes come after earlier ones.
[[gnu::always_inline]] inline void from_device_barrier() { asm volatile("lfence" ::: "memory"); }

// Earlier stores, also write-combined ones, leave before later ones.
[[gnu::always_inline]] inline void write_combining_barrier() { asm volatile("sfence" ::: "memory"); }

// Stores in ascending order, which memcpy does not promise. Both blocks are aligned.
[[gnu::always_inline]] inline void write_block(std::byte* device, const std::byte* block) {
  using Quarter [[gnu::vector_size(16), gnu::may_alias]] = uint64_t;
  auto* to = reinterpret_cast<volatile Quarter*>(device);
  const auto* from = reinterpret_cast<const Quarter*>(block);
  to[0] = from[0];
  to[1] = from[1];
  to[2] = from[2];
  to[3] = from[3];
}

#elif defined(__aarch64__)

inline constexpr bool kProcessorIsSupported = true;

[[gnu::always_inline]] inline void to_device_barrier() { asm volatile("dsb st" ::: "memory"); }
[[gnu::always_inline]] inline void from_device_barrier() { asm volatile("dsb ld" ::: "memory"); }
[[gnu::always_inline]] inline void write_combining_barrier() { asm volatile("dsb st" ::: "memory"); }

// One instruction stores it all, since some cores combine nothing less.
[[gnu::always_inline]] inline void write_block(std::byte* device, const std::byte* block) {
  vst4q_u64(reinterpret_cast<uint64_t*>(device), vld4q_u64(reinterpret_cast<const uint64_t*>(block)));
}

#else

// No direct queue opens, so these are never called.
inline constexpr bool kProcessorIsSupported = false;

inline void to_device_barrier() { std::abort(); }
inline void from_device_barrier() { std::abort(); }
inline void write_combining_barrier() { std::abort(); }
inline void write_block(std::byte* /*device*/, const std::byte* /*block*/) { std::abort(); }

#endif

// One store, so that the adapter never sees half of it.
[[gnu::always_inline]] inline void write_doorbell(std::byte* device, uint64_t bytes) {
  *reinterpret_cast<volatile uint64_t*>(device) = bytes;
}

}  // namespace fanfare::mlx5
