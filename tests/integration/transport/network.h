// Fabrics of real kernel networking, in network namespaces that have no way out.
#pragma once

#include <fanfare/config.h>

#include <array>
#include <memory>
#include <string>

#include "tests/integration/transport/fabric.h"
#include "tests/integration/transport/testbed.h"
#include "transport/descriptor.h"

namespace fanfare::test {

// Runs a shell command in the calling thread's namespace and returns its output. Throws if it fails.
std::string shell(const std::string& command);

class Namespace {
 public:
  // Enters the new namespace. Throws Unavailable where the user may not create one.
  Namespace();

  void enter() const;
  std::string path() const;

 private:
  Descriptor handle_;
};

// Every host is the same one, and has only loopback.
class LoopbackFabric : public Fabric {
 public:
  explicit LoopbackFabric(RailConfig rail = {});

  std::unique_ptr<Transport> open(int host, const Config& config) override;
  uint32_t packet_size() const override;
  void enter(int /*host*/) override { host_.enter(); }

 private:
  Namespace host_;
  RailConfig rail_;
};

// Host n has eth0, with 10.77.0.(n + 1)/24, on a veth pair that ends at a bridge.
class VethFabric : public Fabric {
 public:
  struct Options {
    std::array<RailConfig, kHosts> rails;  // One that names no interface or subnet gets eth0.
    int queues = 1;
    bool offloads = true;  // Without them, veth hands over what a wire would: whole checksums and single packets.
  };

  explicit VethFabric(Options options);

  std::unique_ptr<Transport> open(int host, const Config& config) override;
  uint32_t packet_size() const override;
  void enter(int host) override { hosts_.at(host).enter(); }
  void set_link(int host, bool up) override;
  void set_present(int host, bool present) override;

  const Namespace& host(int index) const { return hosts_.at(index); }
  RailConfig& rail(int host) { return options_.rails.at(host); }
  std::string run(int host, const std::string& command);
  std::string run_on_switch(const std::string& command);

 private:
  Options options_;
  Namespace switch_;
  std::array<Namespace, kHosts> hosts_;
};

// The same rail on every host.
VethFabric::Options everywhere(const RailConfig& rail);

// Throws Unavailable unless this process may use XDP.
void require_xdp();

// For tests of one back end, which change `veth().rail(host)` or the network before they open a host.
class VethTest : public Testbed {
 protected:
  virtual VethFabric::Options options() { return {}; }
  std::unique_ptr<Fabric> make_fabric() override { return std::make_unique<VethFabric>(options()); }

  VethFabric& veth() { return dynamic_cast<VethFabric&>(fabric()); }

  // What opening the host throws. Empty if it opens.
  std::string refusal(int host);

  // One of the host's kernel counters, such as "UdpInDatagrams".
  uint64_t statistic(int host, const std::string& name);
};

}  // namespace fanfare::test
