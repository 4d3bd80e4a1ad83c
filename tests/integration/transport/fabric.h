// What the transport contract suite needs from a back end: a few hosts on one network. To run the suite, depend on
// //tests/integration/transport:contract and write
//
//   INSTANTIATE_TEST_SUITE_P(Mine, TransportContract, testing::Values(FabricKind{"name", make_fabric}), fabric_name);
//
// and the same for SharedHostContract, if nodes can share a host's port, and HealingContract, if links can be cut.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <ostream>
#include <stdexcept>
#include <string>

#include "transport/transport.h"

namespace fanfare::test {

// Thrown by a fabric that lacks a privilege or a tool. The test is skipped, with `what()` as the reason.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Fabric {
 public:
  static constexpr int kHosts = 3;

  virtual ~Fabric() = default;

  // The hosts may all be the same one.
  virtual std::unique_ptr<Transport> open(int host, const Config& config) = 0;
  virtual uint32_t packet_size() const = 0;

  // Called on a thread before it opens a transport of this host or uses its control side.
  virtual void enter(int /*host*/) {}

  // For HealingContract. A removed port comes back with its link up.
  virtual void set_link(int /*host*/, bool /*up*/) { throw Unavailable("this fabric cannot cut a link"); }
  virtual void set_present(int /*host*/, bool /*present*/) { throw Unavailable("this fabric cannot remove a port"); }
};

struct FabricKind {
  std::string name;
  std::function<std::unique_ptr<Fabric>()> make;

  friend std::ostream& operator<<(std::ostream& out, const FabricKind& kind) { return out << kind.name; }
};

inline std::string fabric_name(const testing::TestParamInfo<FabricKind>& info) { return info.param.name; }

}  // namespace fanfare::test
