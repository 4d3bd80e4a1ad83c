// Replaces the C library's eventfd and ppoll, for one descriptor at a time. Unlike the kernel's, they order no memory:
// a write counts only if it comes after the latest read, and may otherwise be among those which that read took.
#include <poll.h>
#include <sys/eventfd.h>

#include <climits>

#include "tests/unit/memory_model/checker.h"

namespace {

using memory_model::Site;

constexpr int kNeverOpen = INT_MAX;  // Its owner closes it.

struct Event {
  memory_model::Cell* reads = nullptr;
  uint64_t latest_read = 0;
  bool readable = false;
} event;

}  // namespace

int eventfd(unsigned /*count*/, int /*flags*/) noexcept {
  event = {.reads = memory_model::make_cell(0)};
  return kNeverOpen;
}

int eventfd_read(int /*descriptor*/, eventfd_t* /*value*/) {
  memory_model::store(event.reads, event.latest_read + 1, std::memory_order_relaxed, Site::here());
  ++event.latest_read;
  event.readable = false;
  return 0;
}

int eventfd_write(int /*descriptor*/, eventfd_t /*value*/) {
  const uint64_t reads_seen = memory_model::load(event.reads, std::memory_order_relaxed, Site::here());
  event.readable |= reads_seen == event.latest_read;
  memory_model::unblock_all();
  return 0;
}

// It never times out, so a lost wake-up is a deadlock.
int ppoll(pollfd* /*descriptors*/, nfds_t /*count*/, const timespec* /*timeout*/, const sigset_t* /*mask*/) {
  while (!event.readable) memory_model::block();
  return 1;
}
