// The contract suite on three hosts of a guest, each a network namespace with a card of its own.
//
// FANFARE_HOSTS lists a process in each namespace, and FANFARE_RAIL is the rail of every host.
#include <fcntl.h>
#include <sched.h>

#include <cstdlib>
#include <sstream>
#include <thread>

#include "config/effective.h"
#include "tests/integration/transport/contract.h"
#include "tests/integration/transport/network.h"
#include "transport/open.h"
#include "transport/xdp/program.h"

namespace fanfare::test {
namespace {

using namespace std::chrono_literals;

std::string required_variable(const char* name) {
  const char* const value = secure_getenv(name);
  if (value == nullptr) throw Error(std::string{name} + " is not set; card_test.py runs this program");
  return value;
}

class CardFabric : public Fabric {
 public:
  CardFabric() : rail_(Config::parse("rails: [" + required_variable("FANFARE_RAIL") + "]").rails.at(0)) {
    std::istringstream processes{required_variable("FANFARE_HOSTS")};
    for (int host = 0; host < kHosts; ++host) {
      processes >> hosts_.at(host).process;
      CardFabric::enter(host);
      hosts_.at(host).address = net::require_interface(rail_).address;
      if (rail_.xdp_mode == XdpMode::kZeroCopy) keep_program_attached(host);
    }
    for (int host = 0; host < kHosts; ++host) await_carrier(host);
  }

  std::unique_ptr<Transport> open(int host, const Config& config) override {
    enter(host);
    return open_transport(config, rail_);
  }

  uint32_t packet_size() const override { return effective_packet_size(rail_); }

  void enter(int host) override { enter_namespace_of(hosts_.at(host).process); }

  void set_link(int host, bool up) override {
    enter(host);
    shell("ip link set " + rail_.interface + (up ? " up" : " down"));
  }

  // The card waits in the first process's namespace.
  void set_present(int host, bool present) override {
    if (!present) {
      enter(host);
      shell("ip link set " + rail_.interface + " netns 1");
      return;
    }
    enter_namespace_of("1");
    shell("ip link set " + rail_.interface + " netns " + hosts_.at(host).process);
    enter(host);
    shell("ip address add " + net::to_string(hosts_.at(host).address) + "/24 dev " + rail_.interface);
    set_link(host, true);
  }

 private:
  struct Host {
    std::string process;
    uint32_t address = 0;
  };

  static void enter_namespace_of(const std::string& process) {
    const Descriptor handle{::open(("/proc/" + process + "/ns/net").c_str(), O_RDONLY | O_CLOEXEC)};
    if (setns(handle.get(), CLONE_NEWNET) != 0) net::throw_system_error("cannot enter the namespace of " + process);
  }

  // An igb drops its link when a native program comes or goes, and the suite requires a steady one. So the program
  // stays from the first test to the last, and each transport shares it.
  void keep_program_attached(int host) const {
    static std::array<std::optional<xdp::Program>, kHosts> programs;
    if (programs.at(host)) return;
    programs.at(host).emplace(net::require_interface(rail_), xdp::ModeChoice{XdpMode::kNative, true}, 0);
    shell("ip link show " + rail_.interface);  // The kernel then acts on the lost carrier at once.
  }

  void await_carrier(int host) {
    enter(host);
    for (const Instant deadline = Clock::now() + 60s; !net::require_interface(rail_).up();) {
      if (Clock::now() > deadline) throw Error(net::why_down(net::require_interface(rail_)));
      std::this_thread::sleep_for(20ms);
    }
  }

  RailConfig rail_;
  std::array<Host, kHosts> hosts_;
};

FabricKind cards() {
  return {"Cards", [] { return std::make_unique<CardFabric>(); }};
}

INSTANTIATE_TEST_SUITE_P(Xdp, TransportContract, testing::Values(cards()), fabric_name);
INSTANTIATE_TEST_SUITE_P(Xdp, HealingContract, testing::Values(cards()), fabric_name);

}  // namespace
}  // namespace fanfare::test
