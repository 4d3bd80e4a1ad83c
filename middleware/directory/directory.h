// The directory: nodes announce their channels and settings to one group per domain. It serves wildcards, mismatch
// reports, rail health and the tools. Like the rest of the protocol it touches neither network nor clock. Control
// thread only.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "middleware/counters/report.h"
#include "transport/transport.h"

namespace fanfare {

// One node's subscribers of a channel. Observers do not count.
struct Subscribers {
  size_t count = 0;        // Subscribers that use the channel already.
  std::set<uint64_t> ids;  // Subscribers whose wildcards match the channel, even if they have not heard of it.
};

class Directory {
 public:
  // What the directory needs from its node, and tells it.
  class Host {
   public:
    virtual ~Host() = default;

    virtual NodeReport report() = 0;
    virtual NodeReport brief_report() { return report(); }

    // Sends what follows the ControlHeader of one packet. Returns false if the rail's queue is full.
    virtual bool announce(size_t rail, Bytes body) = 0;

    // A peer publishes this topic on a channel of its own. Called for each announcement, so it repeats.
    virtual void on_topic(const std::string& topic) = 0;

    // A peer's stream, open or lately closed, after any `on_topic`. It repeats too. `born` is on this node's clock,
    // and may be late but not early. Release 1.0 gives no birth, and its node's start stands in.
    virtual void on_stream(uint64_t node, std::string_view channel, const StreamReport& stream, Instant born) = 0;

    // Whether `on_topic` and `on_stream` are worth repeating for what a brief round has left out.
    virtual bool has_subscribers() const { return true; }

    // A peer's subscribers of the channel have changed. With no channel, its wildcards have, or subscriptions have
    // ended.
    virtual void on_subscribers(uint64_t node, std::string_view channel) = 0;

    // A peer has said farewell, or else has been silent for so long that it is forgotten.
    virtual void on_peer_gone(uint64_t node, bool farewell) = 0;

    // Called once for each peer and disagreement. `channel` is this node's, or empty if all are concerned.
    virtual void on_mismatch(const std::string& channel, const std::string& text) = 0;

    // With `silent`, some peer is reachable on other rails but not on this one, in one direction or both. Otherwise no
    // such peer is left.
    virtual void on_rail_silence(size_t rail, bool silent, const std::string& text) = 0;
  };

  // `body_limits` holds, for each rail, the most that `announce` takes. `topics` is the configuration's. The first
  // `run` announces the node and queries its peers.
  Directory(Host& host, uint64_t node, const std::vector<size_t>& body_limits, Instant now,
            const std::vector<TopicConfig>& topics);
  ~Directory();

  // The node's channels or patterns have changed: announce at once, and repeat soon in case that is lost.
  void changed(Instant now);

  // Looks at every peer's settings and rails anew, after a failed allocation may have cut that short.
  void review(Instant now);

  // Sends a whole round without waiting for its time.
  void announce_soon(Instant now);

  // Asks every peer to announce at once.
  void query(Instant now);

  // Tells the peers, without waiting, that this node is closing.
  void farewell(Instant now);

  // Announces for a few rounds that one of this node's streams has closed, and where.
  void add_closed_stream(const std::string& channel, const StreamReport& stream, Instant now);

  // What to send a publisher that may have yet to hear this node's name. Empty before the first `run`.
  std::string introduction(size_t rail) const;

  // Returns false if the body is malformed.
  bool on_packet(size_t rail, uint64_t node, Bytes body, Instant now);

  // Sends what is due, forgets silent peers, and returns when to call again. Call it after any call above.
  Instant run(Instant now);

  std::vector<PeerReport> peers() const;
  std::vector<std::string> topics() const;  // All that peers publish on channels of their own.
  uint32_t silent_peers(size_t rail) const;

  // A peer that `rail` reaches, and that none of the rails in the mask `others` is known to reach both ways.
  std::optional<uint64_t> peer_only_on(size_t rail, unsigned others) const;

  std::vector<uint64_t> nodes() const;
  Subscribers subscribers_of(uint64_t node, std::string_view channel) const;
  bool has_wildcards(uint64_t node) const;
  uint64_t local_scope(uint64_t node) const;
  uint32_t capabilities(uint64_t node) const;

  // Both give nothing until the peer has announced it.
  std::optional<ProcessName> name_of(uint64_t node) const;
  std::optional<std::string> type_of(uint64_t node, std::string_view channel) const;

  // When the peer last announced anything, or nothing once it is forgotten or has said farewell.
  std::optional<Instant> heard_at(uint64_t node) const;

  // "name (host, pid N)", free of control characters, or empty for an unknown node. The name outlasts the peer, because
  // a subscriber is often evicted just as its node is forgotten.
  std::string describe(uint64_t node) const;

  // For a node that has named itself in some other way.
  void remember_name(uint64_t node, std::string_view description);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fanfare
