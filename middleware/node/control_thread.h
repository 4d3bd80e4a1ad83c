// The loop of the control thread: a pass under the node's lock, the log handler outside it, and a sleep.
#pragma once

#include <fanfare/node.h>

#include <mutex>

#include "middleware/control/control.h"

namespace fanfare::detail {

class ControlThread {
 public:
  ControlThread(Control& control, std::mutex& mutex, LogHandler on_log)
      : control_(control), mutex_(mutex), on_log_(std::move(on_log)) {}

  // Under the lock, for a change that the next pass must act on.
  void request_pass() {
    pass_requested_ = true;
    control_.context().sleeper.waker().wake();
  }

  // One pass. Returns when the next is due.
  Instant step();

  // Makes one more pass after `stopping` is set. The thread that sets it must wake this thread afterwards.
  void run(const std::atomic<bool>& stopping);

 private:
  bool has_work();

  Control& control_;
  std::mutex& mutex_;
  LogHandler on_log_;
  bool pass_requested_ = false;  // Under the lock.
};

}  // namespace fanfare::detail
