#include "transport/verbs/slab.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "transport/verbs/handles.h"

namespace fanfare::verbs {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

constexpr size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

void* map_anonymous(size_t size, int flags) {
  return ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

void prefer_node(void* start, size_t size, int node) {
  constexpr int kMaskBits = 64;
  if (node < 0 || node >= kMaskBits) return;
  const uint64_t mask = uint64_t{1} << node;
  ::syscall(SYS_mbind, start, size, MPOL_PREFERRED, &mask, kMaskBits + 1, 0);
}

}  // namespace

Slab::Slab(uint32_t packet_size, uint32_t mtu, uint32_t receive_depth, int numa_node)
    : mtu_(mtu),
      receive_depth_(receive_depth),
      send_stride_(round_up(packet_size, kLine)),
      size_(kSendDepth * send_stride_ + receive_depth * (mtu + kLine)),
      mapped_size_(round_up(size_, kHugePage)),
      mapping_(map_anonymous(mapped_size_, MAP_HUGETLB)),
      data_(static_cast<std::byte*>(mapping_)) {
  if (mapping_ != MAP_FAILED) {
    size_ = mapped_size_;  // Fork protection can mark only whole huge pages.
  } else {
    mapped_size_ += kHugePage;  // Transparent huge pages need alignment.
    mapping_ = map_anonymous(mapped_size_, 0);
    if (mapping_ == MAP_FAILED) throw Error("cannot map packet buffers: " + error_text() + ". Lower `receive_queue`");
    const auto address = reinterpret_cast<uintptr_t>(mapping_);
    data_ = static_cast<std::byte*>(mapping_) + (round_up(address, kHugePage) - address);
    ::madvise(mapping_, mapped_size_, MADV_HUGEPAGE);
  }
  // After a fork, copy-on-write would leave the HCA writing to the child's pages on older kernels.
  ::madvise(mapping_, mapped_size_, MADV_DONTFORK);
  prefer_node(mapping_, mapped_size_, numa_node);
  std::memset(data_, 0, size_);
}

Slab::~Slab() { ::munmap(mapping_, mapped_size_); }

}  // namespace fanfare::verbs
