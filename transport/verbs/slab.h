#pragma once

#include <cstddef>
#include <cstdint>

namespace fanfare::verbs {

inline constexpr uint32_t kSendDepth = 256;

// A UD receive starts with room for the global routing header, whether or not the packet had one.
inline constexpr uint32_t kGrhBytes = 40;

// The one block of memory that a rail registers: its send slots, then its receive slots. Pre-touched, near the HCA,
// and on huge pages if there are any.
class Slab {
 public:
  // Throws Error.
  Slab(uint32_t packet_size, uint32_t mtu, uint32_t receive_depth, int numa_node);
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  uint32_t mtu() const { return mtu_; }
  uint32_t receive_depth() const { return receive_depth_; }

  std::byte* send_slot(size_t slot) const { return data_ + slot * send_stride_; }

  // Where the payload lands, on a cache line. The routing header goes before it.
  std::byte* receive_payload(size_t slot) const { return send_slot(kSendDepth) + slot * (mtu_ + kLine) + kLine; }

 private:
  static constexpr size_t kLine = 64;
  static_assert(kGrhBytes <= kLine);

  uint32_t mtu_;
  uint32_t receive_depth_;
  size_t send_stride_;
  size_t size_;
  size_t mapped_size_;
  void* mapping_;
  std::byte* data_;
};

}  // namespace fanfare::verbs
