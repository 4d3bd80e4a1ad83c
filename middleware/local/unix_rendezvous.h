// Nodes meet on Unix sockets. By default each listens on an abstract socket, which belongs to its network namespace and
// vanishes with it. With `shared_memory_directory` the sockets are files there.
#pragma once

#include <string>

#include "middleware/local/rendezvous.h"
#include "middleware/local/trust.h"

namespace fanfare {

class UnixRendezvous final : public Rendezvous {
 public:
  // Starts listening. Throws Error.
  UnixRendezvous(const Config& config, uint32_t domain, uint64_t node);
  UnixRendezvous(const UnixRendezvous&) = delete;
  UnixRendezvous& operator=(const UnixRendezvous&) = delete;
  ~UnixRendezvous() override;

  int descriptor() const override { return poller_.get(); }
  bool take_activity() override;
  std::unique_ptr<LocalSocket> accept() override;
  std::unique_ptr<LocalSocket> connect(uint64_t node) override;
  std::vector<uint64_t> listed() const override;
  bool has_directory() const override { return !directory_.empty(); }
  uint64_t scope() const override;
  bool has_exited(uint64_t node) override;

 private:
  std::string path_of(uint64_t node) const;
  std::unique_ptr<LocalSocket> if_trusted(Descriptor socket, uint64_t node);
  void refuse_forbidden(uint64_t node);
  std::vector<std::string> socket_names() const;

  std::string directory_;
  std::string prefix_;
  uint64_t node_;
  std::string path_ = path_of(node_);  // Kept, because the destructor must not allocate.
  Trust trust_;
  Descriptor poller_;
  Descriptor listener_;
};

}  // namespace fanfare
