// Tells a process from its forked children, however they were made. The kernel zeroes a MADV_WIPEONFORK page in every
// child, so this needs neither a fork handler, which _Fork and clone skip, nor a pid, which can repeat.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace fanfare {

inline constexpr std::string_view kInheritedText =
    "this handle was inherited through fork, and works only in the process that made its node. Make a new node in the "
    "child, or make the first one after forking";

// Closes the parent's sockets and detaches its logs, once in each child. A child of `fork` has done so before that
// returns. Safe in a signal handler, and does nothing in a process that inherited nothing.
[[gnu::cold]] void release_inherited() noexcept;

// Stands for the process that made it. Any thread.
class ForkMark {
 public:
  ForkMark();  // Throws Error.

  // For a fast path, which leaves the rest to a slow one.
  bool is_own() const { return *own_; }

  // Whether the caller is a child, which must then touch nothing of the node: its threads are gone, its lock may be
  // held for good, and its rings are the parent's.
  bool is_inherited() const {
    if (is_own()) [[likely]]
      return false;
    release_inherited();
    return true;
  }

  // Throws Error in a child.
  void require_own() const;

 private:
  const bool* own_;
};

// While it lives, a child gets zeroed pages of its own in place of this shared mapping. An open loan is a bare pointer
// into one, so no check could keep the child's writes from the parent's stream.
class DetachedOnFork {
 public:
  struct Slot;

  explicit DetachedOnFork(std::span<std::byte> mapping);
  DetachedOnFork(const DetachedOnFork&) = delete;
  DetachedOnFork& operator=(const DetachedOnFork&) = delete;
  ~DetachedOnFork();

 private:
  Slot& slot_;
};

}  // namespace fanfare
