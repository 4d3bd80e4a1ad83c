#pragma once

#include "transport/descriptor.h"

namespace fanfare {

// The process that made the other end of a Unix socket. A child of it may keep that end open, so the socket alone does
// not show its death. Where the kernel gives no pidfd for it, or no descriptor is left, it counts as alive.
class PeerProcess {
 public:
  explicit PeerProcess(const Descriptor& socket);

  bool has_ended() const;

  // Readable once it has ended. Negative if there is none.
  int descriptor() const { return pidfd_.get(); }

 private:
  Descriptor pidfd_;
  bool reaped_ = false;
};

}  // namespace fanfare
