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

  // How many packets of repair the network has dropped since the last call, as far as that can be told.
  uint32_t take_lost_repairs() { return std::exchange(lost_repairs_, 0); }

 private:
  ReceiverState& state_;
  Position last_repair_end_ = 0;
  Instant last_repair_at_ = kLongAgo;
  uint32_t lost_repairs_ = 0;
};

}  // namespace fanfare
