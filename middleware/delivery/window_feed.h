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
  void on_loss() override { inflow_.lost.set(true); }

 private:
  [[gnu::noinline]] Step search(Position position);
  Step without_records(Position position) const;

  Inflow& inflow_;
  Window& first_;
  bool after_loss_ = false;
  bool awaits_jump_ = false;  // It has jumped beyond its windows, and has had no record since.
};

}  // namespace fanfare
