// How far behind each subscriber of a node's streams is, in messages and time, and which are silent, unreachable or
// absent.
#pragma once

#include "middleware/control/publication.h"
#include "middleware/diagnosis/path_monitor.h"

namespace fanfare {

class SubscriberLags {
 public:
  SubscriberLags(Context& context, const Directory& directory, const diagnosis::PathMonitor& paths)
      : context_(context), directory_(directory), paths_(paths), listening_since_(context.started_at) {}

  // Call at least once a second, with the streams that are not resting.
  void sample(std::span<const Publication* const> publications, Instant now);

  // Fills in the report's followers, and adds its absentees.
  void annotate(std::span<const Publication* const> publications, NodeReport& report, Instant now);

 private:
  diagnosis::LagHistory& sample(const Publication& publication, Instant now) const;
  void measure(const Publication& publication, const FollowerState& state, FollowerReport& row, Instant now) const;
  void add_absentees(const Publication& publication, StreamReport& report, Instant now) const;
  bool is_unheard(uint64_t node, Instant now) const;
  bool is_unreachable(uint64_t node) const;
  bool was_restarted(const Publication& publication, uint64_t node, Instant since) const;

  Context& context_;
  const Directory& directory_;
  const diagnosis::PathMonitor& paths_;
  Instant looked_at_;
  Instant listening_since_;  // This node's last pause ended then.
};

}  // namespace fanfare
