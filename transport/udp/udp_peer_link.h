// Finds the nodes of a UDP rail that has `peers`: at each port of `unicast_port`, on each of the listed hosts.
#pragma once

#include "config/units.h"
#include "transport/fanout/peer_link.h"
#include "transport/net/wakeup.h"
#include "transport/udp/host_resolver.h"
#include "transport/udp/udp_transport.h"

namespace fanfare::udp {

class UdpPeerLink final : public fanout::PeerLink {
 public:
  UdpPeerLink(const RailConfig& rail, const UdpTransport& transport);

  Instant maintain(Instant now, std::vector<LinkEvent>& events) override;
  const std::vector<uint64_t>& candidates() const override { return candidates_; }
  bool is_another_rails(uint64_t address) const override;
  void send(uint64_t address, Bytes datagram) override;
  void on_searched(const std::set<uint64_t>& members, std::vector<LinkEvent>& events) override;
  void on_silence(uint64_t address, std::vector<LinkEvent>& events) override;
  uint64_t unguessable() override;
  void wake_control() override { doorbell_.wake(); }
  int descriptor() const override { return control_set_.descriptor(); }

 private:
  void list_candidates();

  const UdpTransport& transport_;
  const PortRange ports_;
  HostResolver resolver_;
  net::Doorbell doorbell_;
  net::PollSet control_set_;
  Descriptor socket_;
  std::vector<uint64_t> candidates_;
  std::optional<std::pair<uint64_t, uint32_t>> listed_for_;  // The resolver's changes, and the rail's own address.
};

}  // namespace fanfare::udp
