// Decides which of a receiver's gaps to ask for, and when to ask again.
#pragma once

#include "middleware/reliability/outbox.h"
#include "middleware/reliability/path.h"
#include "middleware/reliability/receiver_state.h"

namespace fanfare {

class NakScheduler {
 public:
  explicit NakScheduler(ReceiverState& state) : state_(state) {}

  // For one that has filled a gap.
  void on_repair(wire::DataPacket repair, Instant now);

  // Returns when to call again.
  Instant ask_for_repairs(const Path& path, Outbox& outbox, Instant now);

  // How many packets of repair the network has dropped since the last call, as far as that can be told.
  uint32_t take_lost_repairs() { return std::exchange(lost_repairs_, 0); }

  // Packets asked for that have yet to come, as of the last `ask_for_repairs`.
  uint32_t outstanding() const { return state_.assembler.gaps().empty() ? 0 : outstanding_; }

 private:
  Instant retry_at(const Gap& gap, const Path& path) const;
  void count_lost_repairs(const Gap& gap, const Path& path, uint64_t packet_bytes, Instant now);

  ReceiverState& state_;
  Position last_repair_end_ = 0;
  Instant last_repair_at_ = kLongAgo;
  Instant answered_nak_at_ = kLongAgo;  // When the latest NAK left that has had a repair.
  uint32_t lost_repairs_ = 0;
  uint32_t outstanding_ = 0;
};

}  // namespace fanfare
