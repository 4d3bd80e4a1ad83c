// Lets a simulated rail with `peers` find the other ports of its fabric.
#pragma once

#include "tests/support/sim/network.h"
#include "transport/fanout/peer_link.h"

namespace fanfare::sim {

class VirtualPeerLink final : public fanout::PeerLink {
 public:
  VirtualPeerLink(Network& network, Port& port, uint64_t seed) : network_(network), port_(port), random_(seed) {}

  // Hosts are listed before their processes start, so a search is not restarted for each.
  Instant maintain(Instant /*now*/, std::vector<LinkEvent>& /*events*/) override {
    std::vector<uint64_t> ports = network_.ports_of_rail(port_.rail());
    ports.resize(std::max(ports.size(), kLeastCandidates), kNobody);
    candidates_ = std::move(ports);
    return kEndOfTime;
  }

  const std::vector<uint64_t>& candidates() const override { return candidates_; }
  bool is_another_rails(uint64_t /*address*/) const override { return false; }

  void send(uint64_t address, Bytes datagram) override {
    const PeerAddress peer{{address}};
    if (address != kNobody) port_.transmit({.peer = &peer, .header = datagram});
  }

  uint64_t unguessable() override { return random_.next() | 1; }
  void wake_control() override { port_.on_link_change(); }
  int descriptor() const override { return -1; }

 private:
  static constexpr size_t kLeastCandidates = 64;
  static constexpr uint64_t kNobody = UINT64_MAX;

  Network& network_;
  Port& port_;
  Random random_;
  std::vector<uint64_t> candidates_;
};

}  // namespace fanfare::sim
