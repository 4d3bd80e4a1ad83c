// Makes a reliable stream wait for the subscribers that the directory knows of. A wildcard learns a topic, and joins
// its group, only after the stream has begun, so without the wait a short stream would end before the subscriber
// joined.
#pragma once

#include <set>

#include "middleware/control/subscriber_events.h"
#include "middleware/control/subscriptions.h"

namespace fanfare {

class ExpectedSubscribers {
 public:
  ExpectedSubscribers(Context& context, const Directory& directory, const Subscriptions& own, SubscriberEvents& events)
      : context_(context), directory_(directory), own_(own), events_(events) {}

  void add(Publication& publication, Instant now);
  void remove(Publication& publication);

  // As Directory::Host's.
  void on_subscribers(uint64_t node, std::string_view channel);
  void on_follower(Publication& publication, uint64_t node);
  void on_forgotten(uint64_t node, Instant now);

  // The node's absent subscribers are trying to answer the stream, and cannot.
  void on_blocked(uint64_t stream, uint64_t node) { streams_.at(stream)->audience.absences().at(node).blocked = true; }

  // Acts on those changes, and gives up absent subscribers that are overdue. Returns when to call again.
  Instant run(Instant now);

  // Stops waiting for processes on this host that have ended.
  void check_for_exits(std::span<Publication* const> publications, Instant now);

 private:
  void update(Publication& publication, uint64_t node, Instant now);
  void update_all(Publication& publication, Instant now);
  void give_up(Publication& publication, uint64_t node, Instant now);
  void give_up_overdue(Publication& publication, Instant now);
  void notify_conductor(Publication& publication);

  Context& context_;
  const Directory& directory_;
  const Subscriptions& own_;
  SubscriberEvents& events_;
  std::multimap<std::string_view, Publication*> by_channel_;
  std::set<uint64_t> changed_nodes_;
  std::set<uint64_t> ever_absent_;  // Nodes that may have an absence. Most have none, and cost no visit to each stream.
  std::set<std::pair<uint64_t, uint64_t>> changed_;  // Streams and nodes.
  std::map<uint64_t, Publication*> streams_;
  std::map<uint64_t, Publication*> awaited_;
  uint64_t failures_mended_ = 0;
  Instant check_at_ = kEndOfTime;
};

}  // namespace fanfare
