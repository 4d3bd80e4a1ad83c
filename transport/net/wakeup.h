// Descriptors that let a thread sleep until there is work. Only their constructors throw.
#pragma once

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "transport/descriptor.h"
#include "transport/net/socket.h"

namespace fanfare::net {

// Readable while any of its members is.
class PollSet {
 public:
  // A member costs each packet a callback and a lock, so a caller that polls this many times without sleeping removes
  // it.
  static constexpr uint32_t kPollsBeforeLeaving = 4096;

  PollSet() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
    if (!epoll_) throw_system_error("cannot create an epoll set");
  }

  int descriptor() const { return epoll_.get(); }

  // Returns whether the descriptor is a member now.
  [[nodiscard]] bool try_add(int member) const { return change(EPOLL_CTL_ADD, member) || errno == EEXIST; }
  void remove(int member) const { change(EPOLL_CTL_DEL, member); }

  // Members that are readable now. Each moves to the back of the line, so none starves.
  std::span<epoll_event> ready(std::span<epoll_event> room) const {
    return room.first(std::max(0L, syscall(SYS_epoll_pwait, epoll_.get(), room.data(), room.size(), 0, nullptr, 0)));
  }

 private:
  bool change(int operation, int member) const {
    epoll_event event{.events = EPOLLIN, .data = {.fd = member}};
    return syscall(SYS_epoll_ctl, epoll_.get(), operation, member, &event) == 0;
  }

  Descriptor epoll_;
};

// Readable from `wake` until `clear`.
class Doorbell {
 public:
  Doorbell() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
    if (!event_) throw_system_error("cannot create an eventfd");
  }

  int descriptor() const { return event_.get(); }
  void wake() const { eventfd_write(event_.get(), 1); }
  void clear() const {
    eventfd_t count = 0;
    eventfd_read(event_.get(), &count);
  }

 private:
  Descriptor event_;
};

}  // namespace fanfare::net
