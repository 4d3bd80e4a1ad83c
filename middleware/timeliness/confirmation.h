#pragma once

#include <algorithm>

#include "transport/clock.h"

namespace fanfare {

// Keeps a thread that was itself held up from blaming a peer. A timeout counts only once the thread has read what had
// arrived by the time that it noticed. If it noticed late, the peer gets as long again, up to half the timeout.
class Confirmation {
 public:
  // The timeout, of this `length`, runs out at `expires_at`. All that arrived before `read_up_to` has been read.
  // A queue that never empties puts it off by at most `length`, or by `patience` if that is more.
  bool confirms(Instant expires_at, Duration length, Instant read_up_to, Instant now, Duration patience = {}) {
    if (now < expires_at) {
      *this = {};
      due_ = expires_at;
      return false;
    }
    if (confirmed_) return true;
    if (noticed_at_ == kEndOfTime) {
      noticed_at_ = now;
      due_ = now + std::min(now - expires_at, length / 2);
    }
    if (now < due_) return false;
    confirmed_ = read_up_to >= noticed_at_ || now - noticed_at_ >= std::max(length, patience);
    due_ = confirmed_ ? kEndOfTime : now + std::max(kReadAgain, (now - noticed_at_) / 8);
    return confirmed_;
  }

  Instant due() const { return due_; }  // When to ask again, if nothing changes.
  Instant noticed_at() const { return noticed_at_; }

 private:
  static constexpr Duration kReadAgain = std::chrono::microseconds{2};

  Instant due_ = kEndOfTime;
  Instant noticed_at_ = kEndOfTime;
  bool confirmed_ = false;
};

}  // namespace fanfare
