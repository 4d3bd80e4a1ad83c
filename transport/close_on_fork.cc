#include "transport/close_on_fork.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <limits>

namespace fanfare {
namespace {

// The mark is the signal for asynchronous I/O, which is never switched on. The kernel keeps it with the open file, so
// a number that the program has closed and reused has no mark, which no table of ours could know.
constexpr int kMark = SIGWINCH;

std::atomic<int> highest_marked{-1};

// A record lock belongs to one descriptor table, and so shows which table marked a descriptor.
flock last_byte(short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = std::numeric_limits<off_t>::max() - 1, .l_len = 1};
}

bool finds_lock(int descriptor, int query) {
  flock range = last_byte(F_WRLCK);
  return ::fcntl(descriptor, query, &range) == 0 && range.l_type != F_UNLCK;
}

// F_GETLK overlooks the caller's own table, which a child of clone(CLONE_FILES) shares with its parent.
bool was_marked_in_this_table(int descriptor) {
  return !finds_lock(descriptor, F_GETLK) && finds_lock(descriptor, F_OFD_GETLK);
}

}  // namespace

void close_on_fork(int descriptor) {
  const int error = errno;
  flock range = last_byte(F_RDLCK);
  if (descriptor >= 0 && ::fcntl(descriptor, F_SETLK, &range) == 0 && ::fcntl(descriptor, F_SETSIG, kMark) == 0) {
    for (int highest = highest_marked; highest < descriptor;) {
      if (highest_marked.compare_exchange_weak(highest, descriptor)) break;
    }
  }
  errno = error;
}

// One descriptor answers for the whole table, because any other may have lost its lock when a copy of it was closed.
void close_inherited_descriptors() {
  const auto is_marked = [](int descriptor) { return ::fcntl(descriptor, F_GETSIG) == kMark; };
  for (int descriptor = highest_marked; descriptor >= 0; --descriptor) {
    if (is_marked(descriptor) && was_marked_in_this_table(descriptor)) return;
  }
  for (int descriptor = highest_marked; descriptor >= 0; --descriptor) {
    if (is_marked(descriptor)) ::close(descriptor);
  }
}

}  // namespace fanfare
