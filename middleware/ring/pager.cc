#include "middleware/ring/pager.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>

namespace fanfare {
namespace {

// The kernel holds the process's address-space lock for a whole call, and any other thread's mmap waits for it.
constexpr size_t kSliceBytes = size_t{2} << 20;

std::span<std::byte> first_slice(std::span<std::byte> range) {
  return range.first(std::min(range.size(), kSliceBytes));
}

// Other threads may be using the memory, so a page is written by exchanging a zero for a zero.
void touch(std::span<std::byte> range, bool writable) {
  const auto page = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  for (size_t offset = 0; offset < range.size(); offset += page) {
    auto* byte = reinterpret_cast<volatile unsigned char*>(&range[offset]);
    unsigned char zero = 0;
    if (writable) {
      __atomic_compare_exchange_n(byte, &zero, 0, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    } else {
      __atomic_load_n(byte, __ATOMIC_RELAXED);
    }
  }
}

// Linux knows the advice since 5.14. It is the better way, because it fails where a touch would raise SIGBUS.
bool populate_slice(std::span<std::byte> slice, bool writable) {
  if (::madvise(slice.data(), slice.size(), writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0) return true;
  if (errno == ENOMEM || errno == EFAULT) {
    errno = ENOMEM;
    return false;
  }
  touch(slice, writable);
  return true;
}

void unmap_now(std::span<std::byte> range) {
  for (std::span<std::byte> rest = range; !rest.empty(); rest = rest.subspan(first_slice(rest).size())) {
    ::madvise(rest.data(), first_slice(rest).size(), MADV_DONTNEED);
  }
  ::munmap(range.data(), range.size());
}

}  // namespace

bool Pager::populate_now(std::span<std::byte> range, bool writable) {
  for (; !range.empty(); range = range.subspan(first_slice(range).size())) {
    if (!populate_slice(first_slice(range), writable)) return false;
  }
  return true;
}

void Pager::populate(std::span<std::byte> range, bool writable) {
  const std::scoped_lock lock{mutex_};
  queue_job({range, writable});
  changed_.notify_one();
}

void Pager::queue_job(Job job) try { to_populate_.push_back(job); } catch (const std::bad_alloc&) {
  return;
}

void Pager::unmap(std::span<std::byte> range) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(to_populate_, [&](const Job& job) {
    const std::less<const std::byte*> before;
    return !before(job.range.data(), range.data()) && before(job.range.data(), range.data() + range.size());
  });
  try {
    if (!stopped_) {
      to_unmap_.push_back(range);
      return changed_.notify_one();
    }
  } catch (const std::bad_alloc&) {
    // Destructors call this, so it must not fail.
  }
  const std::scoped_lock idle{populating_};
  unmap_now(range);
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
      if (job.range.size() > kSliceBytes) queue_job({job.range.subspan(kSliceBytes), job.writable});
      const std::scoped_lock busy{populating_};
      lock.unlock();
      populate_slice(first_slice(job.range), job.writable);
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
