// Follows the interface that a rail names through link changes, new addresses, removal and return. Control side only,
// but for `host_addresses`.
#pragma once

#include <fanfare/config.h>

#include <optional>
#include <string>

#include "transport/descriptor.h"
#include "transport/net/absent.h"
#include "transport/net/host_addresses.h"

namespace fanfare::net {

class LinkWatch {
 public:
  // Throws Error.
  LinkWatch(RailConfig rail, IfAbsent if_absent);

  // Readable when `refresh` has something to do.
  int descriptor() const { return netlink_.get(); }

  // Catches up with the kernel.
  void refresh();

  // Empty while the host has no such interface or address.
  const std::optional<Interface>& interface() const { return interface_; }

  // Changes whenever the device does, even for one that comes back under its old index. An address that leaves a device
  // and returns to it does not change this. It is never 0 while there is an interface.
  uint64_t incarnation() const { return incarnation_; }

  const HostAddresses& host_addresses() const { return host_addresses_; }
  const std::vector<Interface>& all_interfaces() const { return all_interfaces_; }

  // Why the link cannot carry traffic, with the cure. Empty if it can.
  std::string fault() const;

 private:
  void read_netlink();
  void adopt(const std::optional<Interface>& found);

  RailConfig rail_;
  Descriptor netlink_;
  std::optional<Interface> interface_;
  HostAddresses host_addresses_;
  std::vector<Interface> all_interfaces_;
  std::string absence_;  // Why there is no interface, until there has been one.
  int device_ = 0;       // The index of the latest interface, unless that has been removed.
  uint64_t incarnation_ = 0;
  bool stale_ = false;
};

}  // namespace fanfare::net
