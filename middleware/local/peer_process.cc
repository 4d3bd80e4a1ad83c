#include "middleware/local/peer_process.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cerrno>

namespace fanfare {
namespace {

constexpr int kPeerPidfd = 77;  // SO_PEERPIDFD, since Linux 6.5.

}  // namespace

// The option also works across pid namespaces. A number does not, and may have been reused, which only makes a dead
// process count as alive.
PeerProcess::PeerProcess(const Descriptor& socket) {
  int pidfd = -1;
  socklen_t size = sizeof pidfd;
  if (::getsockopt(socket.get(), SOL_SOCKET, kPeerPidfd, &pidfd, &size) != 0 && errno != ESRCH) {
    ucred peer{};
    size = sizeof peer;
    if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid == 0) return;
    pidfd = static_cast<int>(::syscall(SYS_pidfd_open, peer.pid, 0U));
  }
  reaped_ = pidfd < 0 && errno == ESRCH;
  pidfd_ = Descriptor{pidfd};
}

bool PeerProcess::has_ended() const {
  pollfd process{.fd = pidfd_.get(), .events = POLLIN, .revents = 0};
  return reaped_ || (pidfd_ && ::poll(&process, 1, 0) > 0 && (process.revents & POLLIN) != 0);
}

}  // namespace fanfare
