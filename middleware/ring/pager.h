// Faults large buffers in and frees them, on a thread of its own. A gigabyte takes the kernel about a second either
// way, which nothing that joins or sends a stream may wait for.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <span>

namespace fanfare {

class Pager {
 public:
  // Up to this size, asking the pager costs more than the work.
  static constexpr size_t kSmallBytes = 256 << 10;

  // Populates on the calling thread. Returns false, with errno, if the kernel has no pages to give.
  static bool populate_now(std::span<std::byte> range, bool writable);

  // Any thread. The memory may be used meanwhile. Without memory for the request, it is faulted in as it is used.
  void populate(std::span<std::byte> range, bool writable);

  // Any thread. Cancels what is left to populate in the range.
  void unmap(std::span<std::byte> range);

  // The thread's body. Once it has been stopped, or without memory for the request, `unmap` works on the calling
  // thread.
  void run();
  void stop();

 private:
  struct Job {
    std::span<std::byte> range;
    bool writable = false;
  };

  void queue_job(Job job);

  std::mutex mutex_;
  std::mutex populating_;  // Held for each slice, which must stay mapped meanwhile. Taken under `mutex_`.
  std::condition_variable changed_;
  std::deque<Job> to_populate_;
  std::deque<std::span<std::byte>> to_unmap_;
  bool stopped_ = false;
};

}  // namespace fanfare
