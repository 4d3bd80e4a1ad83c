// Fanfare's XDP program on one interface. Control side only.
//
// An interface takes one program, so nodes on different queues share it. It is attached by a BPF link that only their
// descriptors keep alive: the kernel removes it with the last of them, however that process ends.
#pragma once

#include <fanfare/config.h>

#include <cstdint>

#include "transport/descriptor.h"
#include "transport/net/interface.h"
#include "transport/net/socket.h"
#include "transport/xdp/mode.h"

namespace fanfare::xdp {

class Program {
 public:
  static constexpr int kMaxQueues = 1024;

  // Attaches the program, or shares the one that another node attached. `owner` is unique among the host's nodes.
  // Throws Error.
  Program(const net::Interface& interface, const ModeChoice& mode, uint16_t owner);

  // Throws the Error that the constructor would, as far as that shows without attaching.
  static void rehearse(const net::Interface& interface, const ModeChoice& mode);

  // The part of that which needs no interface: the kernel and the capabilities.
  static void rehearse();

  bool native() const { return native_; }
  bool attached_by_another() const { return attached_by_another_; }

  // 0 once the interface has been removed.
  int interface_index() const;

  // Each throws Error.
  void serve(int queue, int socket);
  void claim(net::Endpoint destination, uint32_t longest_ip_packet);

  void release(net::Endpoint destination);

  // Removes what earlier owners left behind. Call it between `serve` and `claim`.
  void forget_stale_claims();

 private:
  explicit Program(uint16_t owner) : owner_(owner) {}

  bool share(const net::Interface& interface, const ModeChoice& mode);
  Descriptor load();
  void attach(const net::Interface& interface, const ModeChoice& mode);

  uint16_t owner_;
  Descriptor owners_;
  Descriptor claims_;
  Descriptor sockets_;
  Descriptor link_;
  bool native_ = false;
  bool attached_by_another_ = false;
};

}  // namespace fanfare::xdp
