// Tells publishers which subscribers have joined, left or been evicted. An event names the process, so it waits briefly
// if the node's name is not known yet. Only `describe` can fail for lack of memory.
#pragma once

#include "middleware/control/publication.h"

namespace fanfare {

class SubscriberEvents {
 public:
  SubscriberEvents(Context& context, const Directory& directory) : context_(context), directory_(directory) {}

  void emit(Publication& publication, EventKind kind, const FollowerState& follower, Instant now);

  // Emits the waiting events whose name is now known, or that have waited too long.
  void run(Instant now);

  // Emits the waiting events of a stream that is being removed.
  void flush(const Publication& publication);

  // "name (host, pid N)", or as much as is known.
  std::string describe(const FollowerState& follower) const;

 private:
  struct Waiting {
    Publication* publication = nullptr;
    EventKind kind{};
    FollowerState follower;
    Instant since;
  };

  void emit(const Waiting& event);
  bool has_name(uint64_t node);

  template <typename IsDue>
  void emit_if(IsDue&& is_due);

  Context& context_;
  const Directory& directory_;
  std::map<uint64_t, std::deque<Waiting>> waiting_;  // By node.
};

}  // namespace fanfare
