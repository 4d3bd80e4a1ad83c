// Tests the paths between a node and the nodes that it exchanges messages with, and states what is blocked, and which
// way. It touches neither network nor clock. Control thread only.
#pragma once

#include <map>

#include "middleware/diagnosis/clock_monitor.h"
#include "middleware/diagnosis/path.h"

namespace fanfare::diagnosis {

class PathMonitor {
 public:
  // Where a packet goes: to a peer if there is one, and otherwise to a group.
  struct Target {
    std::optional<PeerAddress> peer;
    uint32_t group = 0;
    bool full_size = false;
  };

  class Host : public Peers {
   public:
    // Sends a part's items. Returns false if the rail cannot now, or the node is no member of the group.
    virtual bool send(size_t rail, const Target& target, const std::string& items) = 0;

    virtual bool works(size_t rail) const = 0;  // It is up, and has joined the directory's group.
    virtual std::string rail_name(size_t rail) const = 0;
    virtual Duration wall_clock_base() const = 0;  // What to add to an Instant for the time since 1970.
  };

  // A DIRECTORY packet's origin.
  struct Arrival {
    size_t rail = 0;
    uint64_t node = 0;
    PeerAddress address;
    Instant at;  // When the rail received it.
  };

  PathMonitor(Host& host, uint64_t node, size_t rails, Problems& problems, ClockMonitor& clocks)
      : host_(host), node_(node), rails_(rails), problems_(problems), clocks_(clocks) {}

  // The peer has announced an open stream of a channel that this node subscribes to, or only observes. It is called
  // until it announces none, but seldom while all of them are `resting`.
  void on_publisher(uint64_t node, bool observed, bool resting, Instant now);

  // The peer announces a subscriber that has not joined one of this node's streams. Repeat it while that holds.
  void on_absence(uint64_t node, Instant now);

  // Nothing of one of the peer's streams comes on this rail. Repeat it while that holds.
  void suspect_group(uint64_t node, size_t rail, uint32_t group, Instant now);

  // Repairs on this rail have had to be asked for again.
  void suspect_size(size_t rail, Instant now);

  void on_local_drops(size_t rail);
  void on_part(const Arrival& arrival, const PathPart& part, Instant now);
  void on_farewell(uint64_t node) { peers_.erase(node); }

  // When the peer last called or complained, on any rail.
  std::optional<Instant> contacted_at(uint64_t node) const;

  // Whether the peer has lately said, of some rail, that its calls go unanswered.
  bool complains(uint64_t node, Instant now) const;

  // Call it at least every 40 ms.
  void run(Instant now);

 private:
  struct Peer {
    std::vector<Path> paths;  // By rail.
    Instant known_since;
    Instant heard_at;
    std::optional<Instant> published_at;   // The latest mention of a stream that this node wants.
    std::optional<Instant> subscribed_at;  // The same, not counting observers.
    Instant awake_until;
    std::optional<Instant> absent_at;
    Instant absent_since;
  };
  // Whether, and why, this node calls a peer.
  enum class Role { kCalled, kObserver, kSubscriber, kAwaitingPublisher };

  Peer* admit(uint64_t node, Instant now);
  static Role role_towards(const Peer& peer, Instant now);
  void on_call(const Arrival& arrival, const Probe& call, Instant now);
  bool multicast_test(size_t rail, Test test, uint32_t group, Instant now);
  void on_answer(const Arrival& arrival, const Probe& answer);
  bool call_peers(Instant now);
  void review(Instant now);
  void state(uint64_t node, size_t rail, const Path::Faults& faults, Instant now);

  Host& host_;
  const uint64_t node_;
  const size_t rails_;
  Problems& problems_;
  ClockMonitor& clocks_;
  std::map<uint64_t, Peer> peers_;
  std::map<std::tuple<size_t, Test, uint32_t>, Instant> tested_at_;  // By rail, test and group.
  Instant next_calls_;
  Instant next_review_;
};

}  // namespace fanfare::diagnosis
