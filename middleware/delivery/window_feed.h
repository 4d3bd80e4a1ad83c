#pragma once

#include "middleware/delivery/feed.h"
#include "middleware/reliability/inflow.h"

namespace fanfare {

// Takes each record from whichever rail's window has it first.
class WindowFeed final : public Feed {
 public:
  explicit WindowFeed(Inflow& inflow) : inflow_(inflow), first_(inflow.lanes.front()->window) {}

  Step next(Position position) override;
  std::optional<Mark> newest(Position position) override;
  Shared<Position>& consumed() override { return inflow_.consumed; }

 private:
  [[gnu::noinline]] Step search(Position position);
  Step without_records(Position position) const;

  Inflow& inflow_;
  Window& first_;
  bool after_loss_ = false;
};

}  // namespace fanfare
