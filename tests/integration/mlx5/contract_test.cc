#include "tests/integration/transport/contract.h"

#include "tests/integration/mlx5/stand_in_fabric.h"

namespace fanfare::test {
namespace {

FabricKind on_provider(const std::string& name, Path path, const stand_in::AdapterOptions& options = {}) {
  return {name, [=] { return std::make_unique<StandInFabric>(path, options); }};
}

auto each_path() { return testing::Values(on_provider("Plain", Path::kPlain), on_provider("Direct", Path::kDirect)); }

auto each_path_without_blue_flame() {
  constexpr stand_in::AdapterOptions kOptions{.mtu = 1024, .blue_flame = false};
  return testing::Values(on_provider("Plain", Path::kPlain, kOptions), on_provider("Direct", Path::kDirect, kOptions));
}

INSTANTIATE_TEST_SUITE_P(Mlx5, TransportContract, each_path(), fabric_name);
INSTANTIATE_TEST_SUITE_P(Mlx5WithoutBlueFlame, TransportContract, each_path_without_blue_flame(), fabric_name);
INSTANTIATE_TEST_SUITE_P(Mlx5, SharedHostContract, each_path(), fabric_name);
INSTANTIATE_TEST_SUITE_P(Mlx5, HealingContract, each_path(), fabric_name);

}  // namespace
}  // namespace fanfare::test
