// Follows the interface that a rail names through link changes, new addresses, removal and return. Control side only.
#pragma once

#include <fanfare/config.h>

#include <optional>
#include <string>
#include <vector>

#include "transport/descriptor.h"
#include "transport/net/interface.h"
#include "transport/transport.h"

namespace fanfare::net {

class LinkWatch {
 public:
  // Throws Error if the host has no such interface.
  explicit LinkWatch(RailConfig rail);

  // Readable when `refresh` has something to do.
  int descriptor() const { return netlink_.get(); }

  // Catches up with the kernel, and returns whether `interface` or `incarnation` changed.
  bool refresh();

  // Empty while the interface is removed.
  const std::optional<Interface>& interface() const { return interface_; }

  // Changes whenever the device does, even for one that comes back under its old index.
  uint64_t incarnation() const { return incarnation_; }

  // Why the link cannot carry traffic, with the cure. Empty if it can.
  std::string fault() const;

 private:
  void read_netlink();

  RailConfig rail_;
  Descriptor netlink_;
  std::optional<Interface> interface_;
  uint64_t incarnation_ = 1;
  bool stale_ = false;
  bool removed_ = false;
};

// Turns a link's successive faults into kDown and kUp events.
class LinkReporter {
 public:
  void report(const std::string& fault, const std::string& name, std::vector<LinkEvent>& events) {
    if (fault == last_fault_) return;
    if (fault.empty()) {
      events.push_back({LinkEvent::Kind::kUp, name + " is up"});
    } else {
      events.push_back({last_fault_.empty() ? LinkEvent::Kind::kDown : LinkEvent::Kind::kNote, fault});
    }
    last_fault_ = fault;
  }

 private:
  std::string last_fault_;
};

}  // namespace fanfare::net
