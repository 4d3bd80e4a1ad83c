#include "tests/integration/transport/contract.h"
#include "tests/integration/transport/network.h"

namespace fanfare::test {
namespace {

FabricKind on_veth(const std::string& name, const RailConfig& rail) {
  return {name, [rail] { return std::make_unique<VethFabric>(everywhere(rail)); }};
}

FabricKind on_loopback(const std::string& name, const RailConfig& rail) {
  return {name, [rail] { return std::make_unique<LoopbackFabric>(rail); }};
}

constexpr uint64_t kStockBuffer = 208 << 10;

INSTANTIATE_TEST_SUITE_P(Udp, TransportContract,
                         testing::Values(on_loopback("Loopback", {}), on_veth("Veth", {}),
                                         on_loopback("StockBuffers", {.socket_buffer = kStockBuffer}),
                                         on_loopback("NoSendOffload", {.send_offload = false}),
                                         on_loopback("JumboWithoutReceiveOffload",
                                                     {.packet_size = 8972, .receive_offload = false})),
                         fabric_name);
INSTANTIATE_TEST_SUITE_P(Udp, SharedHostContract, testing::Values(on_loopback("Loopback", {}), on_veth("Veth", {})),
                         fabric_name);
INSTANTIATE_TEST_SUITE_P(Udp, HealingContract,
                         testing::Values(on_veth("ByName", {}), on_veth("BySubnet", {.subnet = "10.77.0.0/24"})),
                         fabric_name);

}  // namespace
}  // namespace fanfare::test
