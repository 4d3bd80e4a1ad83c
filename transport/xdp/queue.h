// An AF_XDP socket on one of a card's queues, with the frames and the four rings that it shares with the kernel.
#pragma once

#include <fanfare/config.h>
#include <xdp/xsk.h>

#include <memory>
#include <span>
#include <vector>

#include "transport/clock.h"
#include "transport/net/interface.h"
#include "transport/xdp/card.h"
#include "transport/xdp/frame.h"
#include "transport/xdp/mode.h"

namespace fanfare::xdp {

class Queue {
 public:
  static constexpr uint32_t kMaxPacketBytes = 4096 - XDP_PACKET_HEADROOM - kDatagramOffset;
  static constexpr uint32_t kReceiveBurst = 64;

  struct Plan {
    int index = 0;
    bool sends = false;
    ModeChoice mode;

    // The kernel frees a queue a little after its last owner has gone.
    Duration patience = std::chrono::seconds{1};
  };

  // Throws Error.
  static std::unique_ptr<Queue> open(const RailConfig& rail, const net::Interface& interface, const Card& card,
                                     const Plan& plan);

  // The same, with the memory that the mode cannot do without. But it binds for copying, which restarts no queue.
  static std::unique_ptr<Queue> rehearse(const RailConfig& rail, const net::Interface& interface, const Card& card,
                                         const Plan& plan);

  // How many frames can wait while the caller holds a burst.
  static uint32_t capacity(const RailConfig& rail);

  // What a frame holds in every mode.
  static uint32_t longest_ip_packet(const RailConfig& rail);

  int index() const { return index_; }
  int descriptor() const { return xsk_socket__fd(socket_.get()); }
  bool zero_copy() const { return zero_copy_; }
  uint64_t receive_drops() const;

  // Lets `busy_poll` take the place of the queue's interrupts. Returns false on a kernel that cannot.
  bool prefer_busy_polling();

  // ---- Data side.

  uint32_t waiting() { return xsk_cons_nb_avail(&receive_ring_, receive_ring_.size); }

  // Gives back the frames last received, and returns `waiting`.
  uint32_t poll();

  // Runs the driver's receive loop once, on this thread.
  void busy_poll() const;

  // Takes the next waiting frame, which is valid until `poll`.
  Bytes next_frame();

  // Returns false if every frame is in flight. The kernel sees nothing until `flush`.
  bool stage(const Envelope& envelope, const Outgoing& datagram);

  // Returns how many frames the driver dropped.
  size_t flush();

  // Whether the kernel needs another `flush` to send all that was staged.
  bool stalled() const { return stalled_; }
  size_t bytes_in_flight() const { return bytes_in_flight_; }

 private:
  static constexpr uint32_t kSendFrames = 512;

  struct Unmap {
    size_t size;
    void operator()(std::byte* memory) const;
  };
  struct Close {
    void operator()(xsk_umem* umem) const { xsk_umem__delete(umem); }
    void operator()(xsk_socket* socket) const { xsk_socket__delete(socket); }
  };

  struct Layout {
    uint32_t frame_bytes;
    uint32_t ring_frames;   // The receive ring's size, and so the most that this process can keep from the driver.
    uint32_t spare_frames;  // What the driver always has beyond those.
  };

  static Layout layout_for_copying(const RailConfig& rail);
  static Layout layout_for_zero_copy(const RailConfig& rail, const Card& card);
  static std::unique_ptr<Queue> open_as(const Layout& layout, bool zero_copy, const net::Interface& interface,
                                        const Plan& plan);

  Queue(const Layout& layout, const Plan& plan);

  int bind(const net::Interface& interface, uint32_t ring_frames, bool zero_copy);
  size_t send_frames();
  void wake_driver() const;
  void give_back_frames();
  void reap_sent_frames();
  bool kernel_has_taken_all() { return xsk_prod_nb_free(&send_ring_, kSendFrames) == kSendFrames; }

  const int index_;
  const uint32_t frame_bytes_;
  std::unique_ptr<std::byte, Unmap> memory_;  // The frames for receiving, then those for sending.

  xsk_ring_prod fill_ring_{};
  xsk_ring_cons receive_ring_{};
  xsk_ring_prod send_ring_{};
  xsk_ring_cons completion_ring_{};
  std::unique_ptr<xsk_umem, Close> umem_;
  std::unique_ptr<xsk_socket, Close> socket_;
  bool zero_copy_ = false;
  bool busy_polling_ = false;

  uint32_t frames_held_ = 0;
  uint32_t frames_staged_ = 0;
  bool stalled_ = false;
  size_t bytes_in_flight_ = 0;
  std::vector<uint64_t> free_frames_;  // A stack, so that a lone datagram reuses a frame that is still in cache.
  std::vector<uint16_t> sent_sizes_;   // By frame.
};

}  // namespace fanfare::xdp
