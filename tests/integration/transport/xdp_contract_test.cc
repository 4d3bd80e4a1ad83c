#include "tests/integration/transport/contract.h"
#include "tests/integration/transport/network.h"

namespace fanfare::test {
namespace {

RailConfig xdp(XdpMode mode) { return {.transport = TransportKind::kXdp, .xdp_mode = mode}; }

FabricKind on_veth(const std::string& name, const std::array<RailConfig, Fabric::kHosts>& rails) {
  return {name, [=] {
            require_xdp();
            return std::make_unique<VethFabric>(VethFabric::Options{.rails = rails, .offloads = false});
          }};
}

FabricKind all_alike(const std::string& name, const RailConfig& rail) { return on_veth(name, {rail, rail, rail}); }

// A queue has one owner, so a host's first node has XDP and its others have UDP.
class XdpBesideUdp : public VethFabric {
 public:
  XdpBesideUdp() : VethFabric({.rails = everywhere(xdp(XdpMode::kAuto)).rails, .offloads = false}) {}

  std::unique_ptr<Transport> open(int host, const Config& config) override {
    auto transport = VethFabric::open(host, config);
    rail(host).transport = TransportKind::kUdp;
    return transport;
  }
};

std::unique_ptr<Fabric> make_xdp_beside_udp() {
  require_xdp();
  return std::make_unique<XdpBesideUdp>();
}

INSTANTIATE_TEST_SUITE_P(
    Xdp, TransportContract,
    testing::Values(all_alike("Native", xdp(XdpMode::kNative)),
                    all_alike("GenericWithLargeFrames",
                              {.transport = TransportKind::kXdp, .packet_size = 3798, .xdp_mode = XdpMode::kGeneric}),
                    on_veth("ToUdp", {xdp(XdpMode::kAuto), {}, {}}),
                    on_veth("FromUdp", {RailConfig{}, xdp(XdpMode::kAuto), xdp(XdpMode::kGeneric)})),
    fabric_name);
INSTANTIATE_TEST_SUITE_P(Xdp, SharedHostContract, testing::Values(FabricKind{"BesideUdp", make_xdp_beside_udp}),
                         fabric_name);
INSTANTIATE_TEST_SUITE_P(Xdp, HealingContract, testing::Values(all_alike("Native", xdp(XdpMode::kAuto))), fabric_name);

}  // namespace
}  // namespace fanfare::test
