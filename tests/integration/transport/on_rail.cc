// Runs the contract suite on a rail of this host, such as a real HCA:
//
//   FANFARE_RAIL='{transport: verbs, interface: ib0}' bazel run //tests/integration/transport:on_rail
//
// FANFARE_PEER_RAILS may list up to two more, as `{...}, {...}`, to stand for the other hosts. XDP needs both, because
// a queue has one owner. The tests send multicast to 239.195.240.0/24 on the rail's network.
#include <cstdlib>

#include "config/effective.h"
#include "tests/integration/transport/contract.h"
#include "transport/open.h"

namespace fanfare::test {
namespace {

class ConfiguredFabric : public Fabric {
 public:
  ConfiguredFabric() {
    const char* const rail = secure_getenv("FANFARE_RAIL");
    const char* const peers = secure_getenv("FANFARE_PEER_RAILS");
    if (rail == nullptr) throw Error("set FANFARE_RAIL to a rail, such as '{transport: verbs, interface: ib0}'");
    rails_ = parse(rail, "FANFARE_RAIL");
    if (peers == nullptr) return;
    for (const RailConfig& peer : parse(peers, "FANFARE_PEER_RAILS")) rails_.push_back(peer);
  }

  std::unique_ptr<Transport> open(int host, const Config& config) override {
    return open_transport(config, rails_[std::min<size_t>(host, rails_.size() - 1)]);
  }
  uint32_t packet_size() const override { return effective_packet_size(rails_[0]); }

 private:
  static std::vector<RailConfig> parse(const std::string& rails, const std::string& origin) {
    return effective_rails(Config::parse("rails: [" + rails + "]", origin));
  }

  std::vector<RailConfig> rails_;
};

FabricKind configured() {
  return {"Configured", [] { return std::make_unique<ConfiguredFabric>(); }};
}

INSTANTIATE_TEST_SUITE_P(Rail, TransportContract, testing::Values(configured()), fabric_name);
INSTANTIATE_TEST_SUITE_P(Rail, SharedHostContract, testing::Values(configured()), fabric_name);

}  // namespace
}  // namespace fanfare::test
