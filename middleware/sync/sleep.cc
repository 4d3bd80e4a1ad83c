#include "middleware/sync/sleep.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <thread>

#include "middleware/sync/system_error.h"

namespace fanfare {

using namespace std::chrono_literals;

void Bell::ring_if_napping() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const uint64_t nap = naps_.load(std::memory_order_acquire);
  if (nap % 2 == 0 || rung_for_.load(std::memory_order_relaxed) == nap) return;
  if (rung_for_.exchange(nap, std::memory_order_relaxed) != nap) ::eventfd_write(descriptor_, 1);
}

Sleeper::Sleeper(NapCount* naps)
    : naps_(naps != nullptr ? *naps : own_naps_),
      count_(naps_.load()),
      event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      bell_(naps_, event_.get()) {
  if (!event_) throw_resource_error("make an event descriptor");
}

void Sleeper::announce_nap() {
  if (count_ == 0) {
    // A producer that has just skipped its fence may still have its work in a store buffer. Outwait that, once.
    // The same wait brings this store to the producers.
    naps_.store(count_ = kAwake, std::memory_order_relaxed);
    std::this_thread::sleep_for(100us);
  }
  eventfd_t rings = 0;
  ::eventfd_read(event_.get(), &rings);
  count_ += 1 + count_ % 2;
  naps_.store(count_, std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void sleep_on(std::span<pollfd> descriptors, Duration timeout) {
  timeout = std::max(timeout, Duration::zero());
  const timespec limit{.tv_sec = timeout / 1s, .tv_nsec = (timeout % 1s).count()};
  ::ppoll(descriptors.data(), descriptors.size(), &limit, nullptr);
}

}  // namespace fanfare
