#pragma once

#include <cstddef>
#include <cstdint>

#include "transport/verbs/queues.h"

namespace fanfare::verbs {

struct SlabShape {
  size_t send_stride() const { return (packet_size + kLine - 1) / kLine * kLine; }
  size_t receive_stride() const { return mtu + kLine; }
  size_t used_bytes() const { return kSendDepth * send_stride() + receive_depth * receive_stride(); }
  size_t huge_page_bytes() const { return (used_bytes() + kHugePage - 1) / kHugePage * kHugePage; }

  static constexpr size_t kLine = 64;
  static constexpr size_t kHugePage = size_t{2} << 20;

  uint32_t packet_size = 0;
  uint32_t mtu = 0;
  uint32_t receive_depth = 0;
  bool huge_pages = false;  // Reserved ones, of which all of the last must be registered too.
};

// The one block of memory that a rail registers: its send slots, then its receive slots. Pre-touched, near the HCA,
// and on huge pages if the shape asks for them and there are any.
class Slab {
 public:
  // Throws Error.
  Slab(const SlabShape& shape, int numa_node);
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab();

  const SlabShape& shape() const { return shape_; }
  std::byte* data() const { return data_; }
  uint32_t receive_depth() const { return shape_.receive_depth; }

  // Fork protection can mark only whole huge pages.
  size_t size() const { return shape_.huge_pages ? shape_.huge_page_bytes() : shape_.used_bytes(); }

  // A payload lands on a cache line, with the routing header before it. Each slot holds the port's MTU, because a
  // device may fail the whole queue pair over a datagram that does not fit.
  ReceiveSlots receive_slots() const {
    static_assert(kGrhBytes <= SlabShape::kLine);
    return {.first = data_ + kSendDepth * shape_.send_stride() + SlabShape::kLine - kGrhBytes,
            .stride = shape_.receive_stride(),
            .count = shape_.receive_depth,
            .bytes = kGrhBytes + shape_.mtu};
  }

 private:
  bool map(size_t size, int flags, int numa_node);
  bool map_huge_pages(int numa_node);
  void map_ordinary_pages(int numa_node);

  SlabShape shape_;
  size_t mapped_size_ = 0;
  void* mapping_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace fanfare::verbs
