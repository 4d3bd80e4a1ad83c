// The virtual clock, which jumps from one task to the next.
#pragma once

#include <queue>
#include <tuple>
#include <vector>

#include "transport/clock.h"

namespace fanfare::sim {

using namespace std::chrono_literals;

// A thread or a device. It must outlive the scheduler's last step.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

 private:
  friend class Scheduler;
  virtual void run() = 0;

  Instant due_ = kEndOfTime;
};

class Scheduler {
 public:
  explicit Scheduler(Instant start) : now_(start) {}

  Instant now() const { return now_; }
  uint64_t steps() const { return steps_; }

  // The task runs once, at the earliest time asked for.
  void wake_by(Task& task, Instant due) {
    due = std::max(due, now_);
    if (due >= task.due_) return;
    task.due_ = due;
    queue_.push({due, ++order_, &task});
  }

  // Runs the next task. If there is none by `limit`, moves the clock there and returns false.
  bool step(Instant limit) {
    while (!queue_.empty() && queue_.top().due <= limit) {
      const Entry entry = queue_.top();
      queue_.pop();
      if (entry.due != entry.task->due_) continue;
      now_ = entry.due;
      entry.task->due_ = kEndOfTime;
      ++steps_;
      entry.task->run();
      return true;
    }
    now_ = std::max(now_, limit);
    return false;
  }

 private:
  struct Entry {
    Instant due;
    uint64_t order;
    Task* task;

    bool operator<(const Entry& other) const { return std::tie(due, order) > std::tie(other.due, other.order); }
  };

  Instant now_;
  uint64_t order_ = 0;
  uint64_t steps_ = 0;
  std::priority_queue<Entry> queue_;
};

}  // namespace fanfare::sim
