// Every subscriber of one stream that bears on its close: those that receive it, those that have left, and those that
// the directory knows of but that have yet to join.
#pragma once

#include <fanfare/publisher.h>

#include <map>
#include <span>

#include "middleware/directory/directory.h"
#include "middleware/reliability/rail_events.h"
#include "middleware/ring/log.h"

namespace fanfare {

class Audience {
 public:
  // A node's subscribers that have yet to join.
  struct Absence {
    std::vector<uint64_t> subscribers;  // With a made-up id for each that is only counted.
    Instant since;
    Position from = 0;         // The log's head then.
    size_t joined = 0;         // The node's other subscribers, which have.
    bool blocked = false;      // Its node has said that nothing it sends here is answered.
    bool known_alive = false;  // The node's process, on this host, was alive after the absence began.
    bool given_up = false;
  };

  explicit Audience(const Log& log) : log_(log) {}

  // Returns the subscriber's previous status.
  SubscriberStatus on_follower_state(FollowerState follower);

  // Drops the row of a subscriber that left cleanly, once the directory knows that too. The row would otherwise be
  // counted as another of its node's subscribers. Returns whether there was such a row.
  bool forget_departed(uint64_t subscriber);

  // Sets or clears the node's absence, from all the subscribers that it has for the stream's channel.
  void expect(uint64_t node, const Subscribers& subscribers, Instant now);

  const std::map<uint64_t, FollowerState>& followers() const { return followers_; }
  std::map<uint64_t, Absence>& absences() { return absences_; }
  const std::map<uint64_t, Absence>& absences() const { return absences_; }
  const std::map<uint64_t, FollowerState>& departed() const { return departed_; }
  bool is_awaited() const;
  size_t rows() const { return followers_.size() + departed_.size() + diverted_.size(); }

  // Counts a subscriber of several streams once, by its worst outcome.
  static DrainResult count(std::span<const Audience* const> audiences);

 private:
  enum Outcome { kComplete, kBehind, kLost, kEvicted };
  using Row = std::map<uint64_t, FollowerState>::node_type;

  void make_room_for_absence();
  void count_unserved(const Absence& absence, size_t absent, size_t joined);
  void add_departed(Row departure);
  void add_outcomes(std::map<uint64_t, Outcome>& outcomes) const;
  bool has_joined(uint64_t subscriber) const;
  size_t count_joined(uint64_t node) const;

  const Log& log_;
  std::map<uint64_t, FollowerState> followers_;
  std::map<uint64_t, FollowerState> departed_;
  std::map<uint64_t, FollowerState> diverted_;  // Absent, although the directory may not know of them yet.
  std::map<uint64_t, Absence> absences_;        // By node.
  size_t uncounted_failures_ = 0;               // Subscribers that lack messages, and have no row.
};

}  // namespace fanfare
