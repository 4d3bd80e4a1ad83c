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

  // With `records_in_first`, all of `next`, unless the subscriber resumes at the newest.
  [[gnu::noinline]] ReadResult search(Position position);
  bool resumes_at_newest() const { return recv_stream_.resumes_at_newest; }

  ReadResult next(Position position) override;
  std::optional<Mark> newest(Position position) override;
  Shared<Position>& consumed() override { return recv_stream_.consumed; }
  void on_loss() override { recv_stream_.lost.set(true); }
  Position arrived() const override { return recv_stream_.frontier(); }
  Mark head(Mark next) const override;
  Instant waiting_since(Position position) const override;
  bool is_repaired(Range range) const override;
  Instant born() const override { return recv_stream_.birth.get(); }
  Health health(Instant) override { return recv_stream_.suspicion.health(arrived()); }

 private:
  bool is_lapped(Position position) const;
  Mark resume_point(Position position) const;
  ReadResult without_records(Position position) const;

  RecvStream& recv_stream_;
  Window& first_;
  bool after_loss_ = false;
  bool awaits_jump_ = false;  // The reader has jumped beyond its windows, and has had no record since.
};

}  // namespace fanfare
