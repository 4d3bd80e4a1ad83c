// Finds the other nodes of a rail without multicast, and keeps each side's groups known to the other. A node becomes a
// member only by echoing a token that was sent to its address, and stays one only while it repeats that. Control side
// only.
#pragma once

#include <map>
#include <optional>

#include "transport/fanout/member_table.h"
#include "transport/fanout/peer_link.h"

namespace fanfare::fanout {

// Time in which the rail was reading its packets. Only that counts as a peer's silence.
struct Times {
  Instant now;
  Duration listened{};
};

class Peering {
 public:
  Peering(PeerLink& link, MemberTable& members) : link_(link), members_(members) {}

  void set_domain(uint32_t domain) { domain_ = domain; }

  // Returns the version of this node's groups from which the change holds.
  uint32_t set_group(uint32_t index, bool wanted);
  bool is_acknowledged(uint32_t version) const;

  void on_packet(uint64_t from, const PeeringPacket& packet, Times times, std::vector<LinkEvent>& events);

  // Returns when to call again.
  Instant run(Times times, std::vector<LinkEvent>& events);

  // Starts the search anew, as for a link that has come back.
  void restart(Instant now);
  void say_goodbye();

  uint64_t session() const { return session_; }  // For any thread.

 private:
  struct Peer {
    uint64_t token = 0;
    uint64_t echo = 0;
    uint64_t session = 0;        // 0 until it has echoed the token.
    std::optional<size_t> slot;  // While it is a member.
    uint32_t version = 0;        // Of `groups`.
    uint32_t acknowledged = 0;
    GroupBits groups{};
    Duration heard_at{};  // In Times::listened.
    Instant sent_at;
    uint32_t sent_version = 0;
  };

  Peer& admit(uint64_t address, Times times);
  void accept(uint64_t address, Peer& peer, const PeeringPacket& packet, std::vector<LinkEvent>& events);
  void release_slot(Peer& peer);
  bool is_in_step(const Peer& peer) const { return peer.version != 0 && peer.acknowledged == version_; }
  Instant next_send(const Peer& peer, Times times) const;
  void send(uint64_t address, Peer& peer, uint8_t flags, Instant now);
  PeeringHeader header_to(uint64_t address, uint8_t flags) const;
  Instant probe(Instant now);

  PeerLink& link_;
  MemberTable& members_;
  const uint64_t session_ = link_.unguessable();
  uint32_t domain_ = 0;
  uint32_t version_ = 1;
  GroupBits groups_{};
  std::map<uint64_t, Peer> peers_;  // By address.
  std::array<bool, limits::kPeerNodes> slots_taken_{};
  bool said_full_ = false;
  std::optional<std::set<uint64_t>> found_{std::in_place};  // Every member so far, until the link has been told.

  size_t candidates_ = 0;
  size_t next_candidate_ = 0;
  uint32_t searches_ = 0;
  Instant probe_at_;
};

}  // namespace fanfare::fanout
