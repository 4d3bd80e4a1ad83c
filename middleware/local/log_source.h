#pragma once

#include "middleware/delivery/record_source.h"
#include "middleware/reliability/join.h"

namespace fanfare {

// What the control thread knows of the process behind a log.
enum class Presence : uint8_t { kAlive, kSilent, kGone };

// Reads a publisher's log through a read-only mapping. Nothing in that memory is trusted.
class LogSource final : public RecordSource {
 public:
  // With `in_place`, the publisher has promised never to overwrite what is unread. Otherwise records are copied and
  // then checked, so that a message never changes under a handler. Throws Error.
  LogSource(RingMemory log, bool in_place, const Placement& placement, LocalProgress& progress,
            const Shared<Presence>& presence);

  ReadResult next(Position position) override;
  std::optional<Mark> newest(Position position) override;
  Shared<Position>& consumed() override { return progress_.consumed; }
  void on_loss() override { progress_.lost.set(1); }

 private:
  ReadResult without_records(Position position);
  ReadResult resume_after_lapping(Position position) const;
  bool is_intact(Position position) const;

  RingMemory log_;
  const LogHeader& header_;
  LocalProgress& progress_;
  const Shared<Presence>& presence_;
  Mapping copy_;  // Empty when reading in place.
  Position copy_begin_ = 0;
  Position copy_end_ = 0;
  std::optional<Position> silent_at_;  // The log's position when the publisher's present silence began.
};

}  // namespace fanfare
