#include "middleware/ring/pager.h"

#include <sys/mman.h>

#include <algorithm>
#include <functional>

namespace fanfare {
namespace {

// The kernel holds the process's address-space lock for a whole call, and any other thread's mmap waits for it.
constexpr size_t kSliceBytes = size_t{2} << 20;

// Advises the first slice, and returns the rest.
std::span<std::byte> advise_slice(std::span<std::byte> range, int advice) {
  const size_t size = std::min(range.size(), kSliceBytes);
  ::madvise(range.data(), size, advice);
  return range.subspan(size);
}

int populating(bool writable) { return writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ; }

void unmap_now(std::span<std::byte> range) {
  for (std::span<std::byte> rest = range; !rest.empty();) rest = advise_slice(rest, MADV_DONTNEED);
  ::munmap(range.data(), range.size());
}

}  // namespace

void Pager::populate_now(std::span<std::byte> range, bool writable) {
  while (!range.empty()) range = advise_slice(range, populating(writable));
}

void Pager::populate(std::span<std::byte> range, bool writable) {
  const std::scoped_lock lock{mutex_};
  to_populate_.push_back({range, writable});
  changed_.notify_one();
}

void Pager::unmap(std::span<std::byte> range) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(to_populate_, [&](const Job& job) {
    const std::less<const std::byte*> before;
    return !before(job.range.data(), range.data()) && before(job.range.data(), range.data() + range.size());
  });
  if (stopped_) return unmap_now(range);
  to_unmap_.push_back(range);
  changed_.notify_one();
}

// Freeing comes first, because `memory_limit` has already counted that memory as free. Buffers take turns at being
// populated, so that a large one does not delay a small one.
void Pager::run() {
  std::unique_lock lock{mutex_};
  for (;;) {
    changed_.wait(lock, [this] { return stopped_ || !to_unmap_.empty() || !to_populate_.empty(); });
    if (!to_unmap_.empty()) {
      const std::span<std::byte> range = to_unmap_.front();
      to_unmap_.pop_front();
      lock.unlock();
      unmap_now(range);
    } else if (stopped_) {
      return;
    } else {
      const Job job = to_populate_.front();
      to_populate_.pop_front();
      if (job.range.size() > kSliceBytes) to_populate_.push_back({job.range.subspan(kSliceBytes), job.writable});
      lock.unlock();
      advise_slice(job.range, populating(job.writable));
    }
    lock.lock();
  }
}

void Pager::stop() {
  const std::scoped_lock lock{mutex_};
  stopped_ = true;
  changed_.notify_one();
}

}  // namespace fanfare
