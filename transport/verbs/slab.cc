#include "transport/verbs/slab.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "transport/verbs/handles.h"

namespace fanfare::verbs {
namespace {

// Without a size the host's default applies, which may be 512 MiB or 1 GiB.
constexpr int kHugePageFlags = MAP_HUGETLB | std::countr_zero(SlabShape::kHugePage) << MAP_HUGE_SHIFT;

void prefer_node(void* start, size_t size, int node) {
  constexpr int kMaskBits = 64;
  if (node < 0 || node >= kMaskBits) return;
  const uint64_t mask = uint64_t{1} << node;
  ::syscall(SYS_mbind, start, size, MPOL_PREFERRED, &mask, kMaskBits + 1, 0);
}

}  // namespace

Slab::Slab(const SlabShape& shape, int numa_node) : shape_(shape) {
  shape_.huge_pages = shape.huge_pages && map_huge_pages(numa_node);
  if (!shape_.huge_pages) map_ordinary_pages(numa_node);
}

Slab::~Slab() { ::munmap(mapping_, mapped_size_); }

bool Slab::map(size_t size, int flags, int numa_node) {
  mapped_size_ = size;
  mapping_ = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (mapping_ == MAP_FAILED) return false;
  data_ = static_cast<std::byte*>(mapping_);
  // After a fork, copy-on-write would leave the HCA writing to the child's pages on older kernels.
  ::madvise(mapping_, size, MADV_DONTFORK);
  prefer_node(mapping_, size, numa_node);
  return true;
}

// A cgroup or a cpuset can deny the pages of a mapping that succeeded. Touching them would then raise SIGBUS, so they
// are used only if the kernel can fault them in by a call, which it can from Linux 5.14.
bool Slab::map_huge_pages(int numa_node) {
  if (!map(shape_.huge_page_bytes(), kHugePageFlags, numa_node)) return false;
  if (::madvise(mapping_, mapped_size_, MADV_POPULATE_WRITE) == 0) return true;
  ::munmap(mapping_, mapped_size_);
  return false;
}

// Aligned, so that they can become transparent huge pages.
void Slab::map_ordinary_pages(int numa_node) {
  if (!map(shape_.huge_page_bytes() + SlabShape::kHugePage, 0, numa_node)) {
    throw Error("cannot map packet buffers: " + error_text() + ". Lower `receive_queue`");
  }
  data_ += -reinterpret_cast<uintptr_t>(mapping_) % SlabShape::kHugePage;
  ::madvise(mapping_, mapped_size_, MADV_HUGEPAGE);
  std::memset(data_, 0, size());
}

}  // namespace fanfare::verbs
