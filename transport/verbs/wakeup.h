// The descriptors that the two sides sleep on. They outlive every rebuild, so that callers can register them once.
#pragma once

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "transport/descriptor.h"
#include "transport/verbs/handles.h"

namespace fanfare::verbs {

// Readable after `wake`, or while any descriptor that it watches is readable.
class Wakeup {
 public:
  Wakeup() : set_(::epoll_create1(EPOLL_CLOEXEC)), event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!set_ || !event_) throw Error("cannot open a descriptor: " + error_text() + ". Raise the limit with ulimit -n");
    watch(event_.get());
  }

  int descriptor() const { return set_.get(); }

  // Any thread.
  void wake() const { ::eventfd_write(event_.get(), 1); }

  // Returns whether `wake` had been called.
  bool clear() const {
    eventfd_t count = 0;
    return ::eventfd_read(event_.get(), &count) == 0;
  }

  void watch(int descriptor) const {
    epoll_event event{.events = EPOLLIN};
    ::epoll_ctl(set_.get(), EPOLL_CTL_ADD, descriptor, &event);
  }
  void forget(int descriptor) const { ::epoll_ctl(set_.get(), EPOLL_CTL_DEL, descriptor, nullptr); }

 private:
  Descriptor set_;
  Descriptor event_;
};

}  // namespace fanfare::verbs
