// Decides which of a receiver's gaps to ask for, and when to ask again.
#pragma once

#include "middleware/reliability/outbox.h"
#include "middleware/reliability/path.h"
#include "middleware/reliability/receiver_state.h"

namespace fanfare {

class NakScheduler {
 public:
  explicit NakScheduler(ReceiverState& state) : state_(state) {}

  // A repair that ends at `end` has filled a gap.
  void on_repair(Position end, Instant now);

  // Returns when to call again.
  Instant ask_for_repairs(const Path& path, Outbox& outbox, Instant now);

 private:
  ReceiverState& state_;
  Position last_repair_end_ = 0;
  Instant last_repair_at_ = kLongAgo;
};

}  // namespace fanfare
