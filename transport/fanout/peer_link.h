// What finding peers needs from a kind of network, beside its Transport. Its addresses must fit a PeerAddress's first
// word. Control side only, but for `wake_control`.
#pragma once

#include <set>

#include "transport/transport.h"

namespace fanfare::fanout {

class PeerLink {
 public:
  virtual ~PeerLink() = default;

  // Looks the listed hosts up, and returns when to call again.
  virtual Instant maintain(Instant now, std::vector<LinkEvent>& events) = 0;

  // Every address at which a listed host, or this one, may have a node.
  virtual const std::vector<uint64_t>& candidates() const = 0;

  // Whether a packet to this address was meant for another of this host's rails.
  virtual bool is_another_rails(uint64_t address) const = 0;

  // Never waits, and an address that does not answer takes no room from the others.
  virtual void send(uint64_t address, Bytes datagram) = 0;

  // For the log: the members that the first searches found, and one that has since fallen silent without a goodbye.
  virtual void on_searched(const std::set<uint64_t>& /*members*/, std::vector<LinkEvent>& /*events*/) {}
  virtual void on_silence(uint64_t /*address*/, std::vector<LinkEvent>& /*events*/) {}

  virtual uint64_t unguessable() = 0;  // Never 0.

  // Makes `descriptor` readable, which it also is whenever the Transport's control descriptor is.
  virtual void wake_control() = 0;
  virtual int descriptor() const = 0;
};

}  // namespace fanfare::fanout
