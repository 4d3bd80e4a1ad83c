// How the nodes on one host find each other. The simulator has its own. Control thread only.
#pragma once

#include <fanfare/config.h>

#include <functional>
#include <memory>
#include <vector>

#include "middleware/local/local_socket.h"

namespace fanfare {

class Rendezvous {
 public:
  virtual ~Rendezvous() = default;

  // Readable when the listener or a connection has changed.
  virtual int descriptor() const = 0;

  // Whether the listener or a connection has changed since the last call.
  virtual bool take_activity() = 0;

  // Each returns null unless there is a peer, and it may share memory with this node.
  virtual std::unique_ptr<LocalSocket> accept() = 0;
  virtual std::unique_ptr<LocalSocket> connect(uint64_t node) = 0;

  // The nodes that can be found without a network.
  virtual std::vector<uint64_t> listed() const = 0;

  // Equal for nodes that listen in the same place, and 0 if that cannot be told.
  virtual uint64_t scope() const = 0;

  // For a node of this scope: whether its listener is gone. A stopped process still has one.
  virtual bool has_exited(uint64_t node) = 0;
};

// Starts listening. Throws Error.
using RendezvousFactory = std::function<std::unique_ptr<Rendezvous>(const Config&, uint32_t domain, uint64_t node)>;

}  // namespace fanfare
