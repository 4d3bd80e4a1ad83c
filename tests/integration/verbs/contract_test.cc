#include "tests/integration/transport/contract.h"

#include "tests/integration/verbs/double_fabric.h"

namespace fanfare::test {
namespace {

using enum JoinMethod;
using enum fake::Link;

FabricKind on_double(const std::string& name, JoinMethod join, const fake::HcaOptions& options) {
  return {name, [=] { return std::make_unique<DoubleFabric>(options, join); }};
}

auto every_kind() {
  return testing::Values(
      on_double("InfiniBand", kRdmaCm, {}), on_double("InfiniBandDirect", kDirect, {.ipoib = false}),
      on_double("VirtualFunctionDirect", kDirect, {.max_inline = 0, .thread_domains = false, .grh_required = true}),
      on_double("Roce", kRdmaCm, {.link = kRoce, .mtu = 1024, .max_inline = 60}),
      on_double("RoceV1", kRdmaCm, {.link = kRoce, .thread_domains = false, .roce_v2 = false}),
      on_double("RoceDirect", kDirect, {.link = kRoce}));
}

auto each_joiner() {
  return testing::Values(on_double("InfiniBand", kRdmaCm, {}), on_double("InfiniBandDirect", kDirect, {}),
                         on_double("Roce", kRdmaCm, {.link = kRoce}),
                         on_double("RoceDirect", kDirect, {.link = kRoce}));
}

INSTANTIATE_TEST_SUITE_P(Double, TransportContract, every_kind(), fabric_name);
INSTANTIATE_TEST_SUITE_P(Double, SharedHostContract, every_kind(), fabric_name);
INSTANTIATE_TEST_SUITE_P(Double, HealingContract, each_joiner(), fabric_name);

}  // namespace
}  // namespace fanfare::test
