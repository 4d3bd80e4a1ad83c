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

  // Populates on the calling thread.
  static void populate_now(std::span<std::byte> range, bool writable);

  // Any thread. The memory may be used meanwhile.
  void populate(std::span<std::byte> range, bool writable);

  // Any thread. Cancels what is left to populate in the range.
  void unmap(std::span<std::byte> range);

  // The thread's body. Once it has been stopped, `unmap` works on the calling thread.
  void run();
  void stop();

 private:
  struct Job {
    std::span<std::byte> range;
    bool writable = false;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> to_populate_;
  std::deque<std::span<std::byte>> to_unmap_;
  bool stopped_ = false;
};

}  // namespace fanfare
