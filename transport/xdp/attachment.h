// All that ties an XDP rail to one device: the program, and a socket on each queue. A new device gets a new one.
#pragma once

#include <fanfare/config.h>

#include <array>
#include <atomic>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "transport/net/low_water.h"
#include "transport/net/wakeup.h"
#include "transport/xdp/program.h"
#include "transport/xdp/queue.h"

namespace fanfare::xdp {

class Attachment {
 public:
  // Throws Error. `patience` is how long to wait for a queue that has an owner.
  Attachment(const RailConfig& rail, const net::Interface& interface, uint16_t owner, Duration patience);

  // ---- Data side.

  Queue& send_queue() { return *queues_.front(); }

  // Valid until the next call.
  std::span<const Incoming> receive(net::LowWater& low_water);

  // Makes `poll_set` readable when a frame arrives, and returns false if one already has.
  bool arm(const net::PollSet& poll_set);

  // ---- Control side.

  int interface_index() const { return program_.interface_index(); }
  std::string describe() const;
  uint64_t receive_drops() const;

  // Whether the program takes packets for this destination from the kernel. Throws Error.
  void set_claimed(net::Endpoint destination, bool claimed);

 private:
  Program program_;
  std::vector<std::unique_ptr<Queue>> queues_;
  std::set<std::pair<uint32_t, uint16_t>> claims_;

  std::array<Incoming, Queue::kReceiveBurst> datagrams_{};
  size_t first_queue_ = 0;
  const net::PollSet* watcher_ = nullptr;
  uint32_t polls_since_armed_ = 0;
  std::atomic<uint64_t> damaged_frames_{0};
};

}  // namespace fanfare::xdp
