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
  std::string label;  // The address's own name: `name`, or an alias such as eth0:1.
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

// The one that fits the rail's `interface`, which may be an alias, and its `subnet`; loopback if it gives neither. Of
// several addresses, it prefers one of global scope.
std::optional<Interface> find_interface(const RailConfig& rail);

// The same, but throws Absent, which lists what the host does have.
Interface require_interface(const RailConfig& rail);

// What to call a rail: the `interface` that it gives, or else the one that was found, or else its `subnet`.
std::string name_of(const RailConfig& rail, const std::optional<Interface>& found);

// Why the interface is not `up`, with the cure. Empty if it is up.
std::string why_down(const Interface& interface);

// Why a UDP datagram of this size would need fragmenting, with the cure. Empty if it fits.
std::string why_too_large(const Interface& interface, uint32_t packet_size);

std::string to_string(uint32_t address);

}  // namespace fanfare::net
