// Repeats the LEAVE of each link that has been detached, until it is answered or its time is up, and then releases the
// link.
#pragma once

#include "middleware/reliability/status_sender.h"

namespace fanfare {

class LeaveSender {
 public:
  bool empty() const { return leaving_.empty(); }

  void add(ReceiverLink& link, const Path& path, Instant now);

  // A LEAVE that is still being repeated for a subscriber's last subscription would end its new one.
  void cancel(uint64_t subscriber);

  void on_answer(uint64_t subscriber);

  // Returns when to call again.
  Instant on_timer(const StatusSender::Facts& facts, Outbox& outbox, Instant now);

 private:
  ReceiverLinks leaving_;
  Instant leave_at_ = kEndOfTime;
  Backoff leave_interval_;
};

}  // namespace fanfare
