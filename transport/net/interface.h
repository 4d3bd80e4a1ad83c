// The host's network interfaces, and which of them a rail names. Each call asks the kernel, so none is for the data
// side. IPv4 addresses are in host order.
#pragma once

#include <fanfare/config.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fanfare::net {

using MacAddress = std::array<uint8_t, 6>;

// An interface with one of its IPv4 addresses.
struct Interface {
  std::string name;
  int index = 0;
  uint32_t address = 0;  // 0 if it has none.
  uint32_t mtu = 0;
  MacAddress mac{};  // Zeros unless `ethernet`.
  bool ethernet = false;
  bool loopback = false;
  bool enabled = false;  // Administratively up.
  bool carrier = false;

  bool up() const { return enabled && carrier && address != 0; }

  friend bool operator==(const Interface&, const Interface&) = default;
};

// An entry for each IPv4 address, and one for each interface that has none.
std::vector<Interface> list_interfaces();

// The first that fits the rail's `interface` and `subnet`; loopback if it gives neither.
std::optional<Interface> find_interface(const RailConfig& rail);

// The same, but throws an Error that lists what the host does have.
Interface require_interface(const RailConfig& rail);

// Why the interface is not `up`, with the cure. Empty if it is up.
std::string why_down(const Interface& interface);

// Why a UDP datagram of this size would need fragmenting, with the cure. Empty if it fits.
std::string why_too_large(const Interface& interface, uint32_t packet_size);

std::string to_string(uint32_t address);

}  // namespace fanfare::net
