// Tells publishers who has joined, left or been evicted. An event names the process, so it waits a little for a node
// that has yet to be heard by name.
#pragma once

#include "middleware/control/publication.h"

namespace fanfare {

class SubscriberEvents {
 public:
  SubscriberEvents(Context& context, const Directory& directory) : context_(context), directory_(directory) {}

  void emit(Publication& publication, EventKind kind, const FollowerState& follower, Instant now);

  // Tells what has waited for a name that is known now, or for too long.
  void run(Instant now);

  // For a stream that is being removed.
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

  template <typename IsDue>
  void emit_if(IsDue&& is_due);

  Context& context_;
  const Directory& directory_;
  std::map<uint64_t, std::deque<Waiting>> waiting_;  // By node.
};

}  // namespace fanfare
