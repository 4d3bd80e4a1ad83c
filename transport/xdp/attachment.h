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
#include "transport/xdp/child_interfaces.h"
#include "transport/xdp/mode.h"
#include "transport/xdp/program.h"
#include "transport/xdp/queue.h"

namespace fanfare::xdp {

class Attachment {
 public:
  struct Options {
    ModeChoice mode;
    bool spins = false;   // The data side never sleeps, so it can run the driver in place of interrupts.
    Duration patience{};  // How long to wait for a queue that has an owner.
  };

  // `program` is on the interface already. Throws Error.
  Attachment(const RailConfig& rail, const net::Interface& interface, std::shared_ptr<Program> program,
             const Options& options);

  // ---- Data side.

  Queue& send_queue() { return *queues_.front(); }

  // Valid until the next call.
  std::span<const Incoming> receive(net::LowWater& low_water);

  // Makes `poll_set` readable when a frame arrives, and returns false if one already has.
  bool arm(const net::PollSet& poll_set);

  // ---- Control side.

  int interface_index() const { return program_->interface_index(); }
  bool has_children() const { return children_.any(); }
  std::string describe() const;
  uint64_t receive_drops() const;

  // Whether the program takes packets for this destination from the kernel. Throws Error.
  void set_claimed(net::Endpoint destination, bool claimed);

 private:
  const std::string advice_;
  const uint32_t longest_ip_packet_;
  const ChildInterfaces children_;
  const std::shared_ptr<Program> program_;
  std::vector<std::unique_ptr<Queue>> queues_;
  std::set<std::pair<uint32_t, uint16_t>> claims_;
  bool busy_polling_ = false;

  std::array<Incoming, Queue::kReceiveBurst> datagrams_{};
  size_t first_queue_ = 0;
  size_t busy_polled_queue_ = 0;
  const net::PollSet* watcher_ = nullptr;
  uint32_t polls_since_armed_ = 0;
  std::atomic<uint64_t> damaged_frames_{0};
};

}  // namespace fanfare::xdp
