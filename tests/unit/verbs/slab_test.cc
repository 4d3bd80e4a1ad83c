// Huge pages, on a host that need have none: the linker sends the slab's `mmap` here.
#include "transport/verbs/slab.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include "transport/descriptor.h"

namespace {

enum class HugePages { kAbsent, kGranted, kDeniedAtTheFault };

HugePages huge_pages = HugePages::kAbsent;
int huge_page_flags = 0;
void* huge_mapping = nullptr;

}  // namespace

// NOLINTBEGIN: these names are the linker's.
extern "C" void* __real_mmap(void* at, size_t size, int access, int flags, int descriptor, off_t offset);

// A mapping of an empty file fails as one over a cgroup's limit does: SIGBUS at a touch, and EFAULT from madvise.
extern "C" void* __wrap_mmap(void* at, size_t size, int access, int flags, int descriptor, off_t offset) {
  if ((flags & MAP_HUGETLB) == 0) return __real_mmap(at, size, access, flags, descriptor, offset);
  huge_page_flags = flags;
  if (huge_pages == HugePages::kAbsent) return MAP_FAILED;
  const fanfare::Descriptor file{::memfd_create("huge pages", MFD_CLOEXEC)};
  if (huge_pages == HugePages::kGranted && ::ftruncate(file.get(), static_cast<off_t>(size)) != 0) std::abort();
  return huge_mapping = __real_mmap(at, size, access, MAP_SHARED, file.get(), 0);
}
// NOLINTEND

namespace fanfare::verbs {
namespace {

constexpr SlabShape kShape{.packet_size = 1024, .mtu = 4096, .receive_depth = 512, .huge_pages = true};
constexpr size_t kUsedBytes = 256 * 1024 + 512 * (4096 + 64);

bool is_resident(const Slab& slab) {
  const auto page = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  std::vector<unsigned char> pages((slab.size() + page - 1) / page);
  return ::mincore(slab.data(), slab.size(), pages.data()) == 0 && std::count(pages.begin(), pages.end(), 0) == 0;
}

TEST(Slab, TakesHugePagesOfTwoMebibytesWhateverTheHostsDefault) {
  huge_pages = HugePages::kGranted;
  const Slab slab{kShape, -1};
  EXPECT_EQ(huge_page_flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK, 21);
  EXPECT_EQ(slab.data(), huge_mapping);
  EXPECT_EQ(slab.size(), 4U << 20);
  EXPECT_TRUE(is_resident(slab));
}

TEST(Slab, TakesOrdinaryPagesIfHugeOnesAreAbsentOrDenied) {
  for (const HugePages state : {HugePages::kAbsent, HugePages::kDeniedAtTheFault}) {
    huge_pages = state;
    const Slab slab{kShape, -1};
    EXPECT_EQ(slab.size(), kUsedBytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(slab.data()) % (2 << 20), 0U);
    EXPECT_TRUE(is_resident(slab));
  }
}

TEST(Slab, LeavesHugePagesAloneIfTheirLastWouldNotFitTheLimit) {
  huge_pages = HugePages::kGranted;
  SlabShape shape = kShape;
  shape.huge_pages = false;
  EXPECT_EQ(Slab(shape, -1).size(), kUsedBytes);
}

}  // namespace
}  // namespace fanfare::verbs
