// How the nodes on one host find each other, and who may. By default each listens on an abstract Unix socket, which
// belongs to its network namespace and vanishes with it. With `shared_memory_directory` the sockets are files there.
#pragma once

#include <fanfare/config.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "transport/descriptor.h"

namespace fanfare {

class Rendezvous {
 public:
  // Starts listening. Throws Error.
  Rendezvous(const Config& config, uint32_t domain, uint64_t node);
  Rendezvous(const Rendezvous&) = delete;
  Rendezvous& operator=(const Rendezvous&) = delete;
  ~Rendezvous();

  // An epoll set for the listener and all connections.
  int poller() const { return poller_.get(); }

  // Whether any of them has changed since the last call.
  bool take_activity();

  // Each gives a connection only to the same user or a member of the configured group.
  std::optional<Descriptor> accept();
  std::optional<Descriptor> connect(uint64_t node);

  // The nodes that have a socket in the directory. None without one.
  std::vector<uint64_t> listed() const;

 private:
  std::string path_of(uint64_t node) const;
  bool is_trusted(const Descriptor& socket) const;

  std::string directory_;
  std::string prefix_;
  uint64_t node_;
  std::optional<gid_t> group_;
  Descriptor poller_;
  Descriptor listener_;
};

}  // namespace fanfare
