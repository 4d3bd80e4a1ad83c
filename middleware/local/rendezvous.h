// How the nodes on one host find each other. The simulator has its own. Control thread only.
#pragma once

#include <fanfare/config.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "middleware/local/local_socket.h"

namespace fanfare {

class Rendezvous {
 public:
  // A node on this host that may not share memory with this one.
  struct Refusal {
    uint64_t node = 0;  // 0 if it connected, and so has not said which it is.
    std::string cause;
  };

  virtual ~Rendezvous() = default;

  // Readable when the listener or a connection has changed.
  virtual int descriptor() const = 0;

  // Whether the listener or a connection has changed since the last call.
  virtual bool take_activity() = 0;

  // Each returns null unless there is a peer, and it may share memory with this node. One that may not is a refusal.
  virtual std::unique_ptr<LocalSocket> accept() = 0;
  virtual std::unique_ptr<LocalSocket> connect(uint64_t node) = 0;

  // The domain's nodes that listen in the same place, this one included. A killed one may be among them.
  virtual std::vector<uint64_t> listed() const = 0;

  // Whether that place is a socket directory, which is cheap to list and may be all that joins its nodes.
  virtual bool has_directory() const = 0;

  // Equal for nodes that listen in the same place, and 0 if that cannot be told.
  virtual uint64_t scope() const = 0;

  // For a node of this scope: whether its listener is gone. A stopped process still has one.
  virtual bool has_exited(uint64_t node) = 0;

  void add_refusal(uint64_t node, std::string cause) { refusals_.push_back({node, std::move(cause)}); }
  void on_distrusted_by(uint64_t node) { add_refusal(node, "it does not trust this node's user"); }
  std::vector<Refusal> take_refusals() { return std::exchange(refusals_, {}); }

 private:
  std::vector<Refusal> refusals_;
};

// Starts listening. Throws Error.
using RendezvousFactory = std::function<std::unique_ptr<Rendezvous>(const Config&, uint32_t domain, uint64_t node)>;

}  // namespace fanfare
