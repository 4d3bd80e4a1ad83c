// Tells whether a VLAN, macvlan or ipvlan is up on an interface. The program would take such a child's packets for the
// rail's own: it runs before the kernel sorts them, and cannot see a tag that the card has stripped.
//
// A child in another namespace appears in no list of links. But each child that is up adds the all-hosts group to its
// parent's multicast filter, and the kernel counts the references to every entry there.
#pragma once

#include <string>

#include "transport/descriptor.h"
#include "transport/net/interface.h"

namespace fanfare::xdp {

class ChildInterfaces {
 public:
  // Throws Error.
  explicit ChildInterfaces(const net::Interface& parent);

  // Throws the Error that the constructor would if the process may not have its socket.
  static void rehearse();

  bool any() const;

 private:
  int parent_index_;

  // Each device beneath the parent holds a reference to every entry too. So this socket adds an entry that no child
  // has, whose count is that of an entry with one user.
  Descriptor socket_;
  std::string lone_entry_;  // In hexadecimal.
};

}  // namespace fanfare::xdp
