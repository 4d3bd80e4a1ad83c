// Decides when a closed stream has nothing more to wait for, and sets `all_sent` and `drained`.
#pragma once

#include "middleware/reliability/subscriber_table.h"

namespace fanfare {

class DrainTracker {
 public:
  explicit DrainTracker(SendStream& send_stream) : send_stream_(send_stream) {}

  // Returns when to call again.
  Instant update(const SubscriberTable::Summary& subscribers, Instant joining_until, Instant now);

 private:
  SendStream& send_stream_;
  Instant all_received_at_ = kEndOfTime;
};

}  // namespace fanfare
