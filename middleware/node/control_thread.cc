#include "middleware/node/control_thread.h"

namespace fanfare::detail {

Instant ControlThread::step() {
  std::unique_lock lock{mutex_};
  pass_requested_ = false;
  const Instant due = control_.run(control_.context().environment.now());
  const std::vector<LogLine> lines = control_.context().router.take_log();
  lock.unlock();
  for (const LogLine& line : lines) {
    if (on_log_ && process_.is_own()) on_log_(line.level, line.text);
  }
  return due;
}

bool ControlThread::has_work() {
  const std::scoped_lock lock{mutex_};
  return pass_requested_ || control_.has_rail_events();
}

void ControlThread::run(const std::atomic<bool>& stopping) {
  Context& context = control_.context();
  for (bool last = false; !last;) {
    last = stopping.load();
    const Instant due = step();
    if (process_.is_inherited()) return;  // The log handler forked.
    context.sleeper.announce_sleep();
    if (!stopping.load() && !has_work()) sleep_on(descriptors_, due - context.environment.now());
    context.sleeper.end_sleep();
  }
}

}  // namespace fanfare::detail
