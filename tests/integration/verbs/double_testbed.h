#pragma once

#include <gmock/gmock.h>

#include "tests/integration/transport/testbed.h"
#include "tests/integration/verbs/double_fabric.h"

namespace fanfare::test {

// A Testbed on the double, to which each test adds the HCAs that it needs.
class DoubleTestbed : public Testbed {
 protected:
  using Testbed::open;

  std::unique_ptr<Fabric> make_fabric() override { return std::make_unique<DoubleFabric>(); }
  fake::Fabric& subnet() { return static_cast<DoubleFabric&>(fabric()).subnet(); }

  Station& open(const RailConfig& rail, const Config& config = {}) {
    return adopt(0, open_verbs_transport(with_private_locks(config), rail));
  }

  std::string error_from(const RailConfig& rail, const Config& config = {}) {
    try {
      open(rail, config);
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  }

  // Returns the text of the first.
  std::string await_event(const Station& station, LinkEvent::Kind kind) {
    await("an event", [&] { return station.count(kind) > 0; });
    const auto is_wanted = [&](const LinkEvent& event) { return event.kind == kind; };
    return std::find_if(station.events.begin(), station.events.end(), is_wanted)->text;
  }

  // Multicast to group 1 and unicast back, each way.
  void expect_traffic(Station& first, Station& second) {
    connect(second, first, connect(first, second, 1));
    connect(first, second, connect(second, first, 1));
  }
};

}  // namespace fanfare::test
