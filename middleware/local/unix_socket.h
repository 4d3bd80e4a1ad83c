#pragma once

#include "middleware/local/local_socket.h"
#include "middleware/local/peer_process.h"

namespace fanfare {

// A connected SOCK_SEQPACKET socket. It closes when the peer's process ends, whoever else holds the other end.
class UnixSocket final : public LocalSocket {
 public:
  // Registers with `poller`, an epoll set that outlives it.
  UnixSocket(Descriptor socket, int poller);
  UnixSocket(const UnixSocket&) = delete;
  UnixSocket& operator=(const UnixSocket&) = delete;
  ~UnixSocket() override;

  bool send(const LocalMessageWithFds& datagram) override;
  std::optional<LocalMessageWithFds> receive() override;
  bool is_closed() const override { return closed_; }

 private:
  Descriptor socket_;
  PeerProcess peer_;
  int poller_;
  std::vector<Descriptor> spare_files_;  // Empty, but with room.
  bool closed_ = false;
};

}  // namespace fanfare
