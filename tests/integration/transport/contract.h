// The suites that every transport must pass. fabric.h says how to run them.
#pragma once

#include "tests/integration/transport/fabric.h"
#include "tests/integration/transport/testbed.h"

namespace fanfare::test {

class FabricTest : public Testbed, public testing::WithParamInterface<FabricKind> {
 protected:
  std::unique_ptr<Fabric> make_fabric() override { return GetParam().make(); }
};

class TransportContract : public FabricTest {};
class SharedHostContract : public FabricTest {};
class HealingContract : public FabricTest {};

}  // namespace fanfare::test
