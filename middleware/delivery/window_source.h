#pragma once

#include "middleware/delivery/record_source.h"
#include "middleware/reliability/recv_stream.h"

namespace fanfare {

// Takes each record from whichever rail's window has it first.
class WindowSource final : public RecordSource {
 public:
  explicit WindowSource(RecvStream& recv_stream)
      : recv_stream_(recv_stream), first_(recv_stream.rail_windows.front()->window) {}

  // The usual case of `next`: records that the first rail's window has. Empty in any other.
  Bytes records_in_first(Position position) const {
    const Position complete = first_.complete();
    if (complete <= position || first_.has_skips() || after_loss_) return {};
    return {first_.at(position), std::min(complete - position, first_.capacity())};
  }

  ReadResult next(Position position) override;
  std::optional<Mark> newest(Position position) override;
  Shared<Position>& consumed() override { return recv_stream_.consumed; }
  void on_loss() override { recv_stream_.lost.set(true); }

 private:
  [[gnu::noinline]] ReadResult search(Position position);
  ReadResult without_records(Position position) const;

  RecvStream& recv_stream_;
  Window& first_;
  bool after_loss_ = false;
  bool awaits_jump_ = false;  // The reader has jumped beyond its windows, and has had no record since.
};

}  // namespace fanfare
