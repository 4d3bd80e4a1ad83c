// The descriptors that the two sides sleep on. They outlive every rebuild, so that callers can register them once.
#pragma once

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "transport/descriptor.h"
#include "transport/verbs/handles.h"

namespace fanfare::verbs {

// Readable once rung, or while any descriptor that it watches is.
class Wakeup {
 public:
  Wakeup() : set_(::epoll_create1(EPOLL_CLOEXEC)), bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!set_ || !bell_) throw Error("cannot open a descriptor: " + error_text() + ". Raise the limit with ulimit -n");
    watch(bell_.get());
  }

  int descriptor() const { return set_.get(); }

  // Any thread.
  void ring() const { ::eventfd_write(bell_.get(), 1); }

  // Returns whether it had been rung.
  bool clear() const {
    eventfd_t rings = 0;
    return ::eventfd_read(bell_.get(), &rings) == 0;
  }

  void watch(int descriptor) const {
    epoll_event event{.events = EPOLLIN};
    ::epoll_ctl(set_.get(), EPOLL_CTL_ADD, descriptor, &event);
  }
  void forget(int descriptor) const { ::epoll_ctl(set_.get(), EPOLL_CTL_DEL, descriptor, nullptr); }

 private:
  Descriptor set_;
  Descriptor bell_;
};

}  // namespace fanfare::verbs
