// What a report says of a host and its adapters: models and versions, which many hosts share. It reads no name, address
// or serial number, and of a version it keeps only the leading digits, since a builder can append any text.
#pragma once

#include <fanfare/config.h>

#include <string>

namespace fanfare::qualify {

// In each, what is unknown is empty or 0.

struct HostFacts {
  std::string kernel;
  std::string rdma_core;
  std::string architecture;
  std::string processor;
  unsigned cpus = 0;
};

struct AdapterFacts {
  std::string driver;
  std::string pci_id;  // Vendor and device, such as 15b3:101b.
  std::string firmware;
  bool infiniband = false;
  double rate_gbps = 0;
  uint32_t mtu = 0;
};

HostFacts host_facts();

// `name` is that of the rail's open transport.
AdapterFacts adapter_facts(const RailConfig& rail, const std::string& name);

}  // namespace fanfare::qualify
