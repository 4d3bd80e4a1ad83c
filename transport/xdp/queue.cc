#include "transport/xdp/queue.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <thread>

#include "config/effective.h"
#include "transport/close_on_fork.h"
#include "transport/xdp/preflight.h"

namespace fanfare::xdp {
namespace {

// The igb driver rounds a frame's room down to whole KiB, and under zero copy never joins the pieces of a longer
// packet. There a frame of 2 KiB would hold 1,024 bytes.
constexpr uint32_t kZeroCopyFrameBytes = 4096;

constexpr uint32_t kUsualDriverRing = 1024;  // For a driver that does not say.
constexpr uint32_t kDriverBatch = 128;       // Drivers take frames in batches, and hold some while they sort a burst.

uint32_t copied_frame_bytes(const RailConfig& rail) {
  return XDP_PACKET_HEADROOM + kDatagramOffset + effective_packet_size(rail) <= 2048 ? 2048 : 4096;
}

// The same whichever mode the rail gets, so that its capacity outlasts a change of device.
uint32_t receive_ring_frames(const RailConfig& rail) {
  const uint32_t frame_bytes = may_use_zero_copy(rail) ? kZeroCopyFrameBytes : copied_frame_bytes(rail);
  return std::bit_floor(static_cast<uint32_t>(std::clamp<uint64_t>(rail.socket_buffer / frame_bytes, 512, 32768)));
}

// A ring is a mapping of the socket, so a child that inherited one would keep the queue bound. It starts at `producer`.
template <typename Entry, typename Ring>
void keep_from_children(const Ring& ring) {
  if (ring.ring == nullptr) return;
  const auto end = reinterpret_cast<uintptr_t>(static_cast<Entry*>(ring.ring) + ring.size);
  madvise(ring.producer, end - reinterpret_cast<uintptr_t>(ring.producer), MADV_DONTFORK);
}

}  // namespace

void Queue::Unmap::operator()(std::byte* memory) const { munmap(memory, size); }

uint32_t Queue::capacity(const RailConfig& rail) { return receive_ring_frames(rail) - kReceiveBurst; }

uint32_t Queue::longest_ip_packet(const RailConfig& rail) {
  return copied_frame_bytes(rail) - XDP_PACKET_HEADROOM - uint32_t{kIpOffset};
}

Queue::Layout Queue::layout_for_copying(const RailConfig& rail) {
  return {.frame_bytes = copied_frame_bytes(rail), .ring_frames = receive_ring_frames(rail), .spare_frames = 0};
}

// The card receives the host's packets into these frames too. A process that stops fills its receive ring and no more,
// and the kernel itself recycles the frames that it passes on or drops, so the spare ones keep the host on the network.
Queue::Layout Queue::layout_for_zero_copy(const RailConfig& rail, const Card& card) {
  return {.frame_bytes = kZeroCopyFrameBytes,
          .ring_frames = receive_ring_frames(rail),
          .spare_frames = card.ring_frames.value_or(kUsualDriverRing) + kDriverBatch};
}

std::unique_ptr<Queue> Queue::open(const RailConfig& rail, const net::Interface& interface, const Card& card,
                                   const Plan& plan) {
  if (plan.mode.fastest == XdpMode::kZeroCopy) {
    try {
      return open_as(layout_for_zero_copy(rail, card), true, interface, plan);
    } catch (const Error&) {
      if (plan.mode.pinned) throw;  // Otherwise copying will do, which asks less of the driver and locks less memory.
    }
  }
  return open_as(layout_for_copying(rail), false, interface, plan);
}

std::unique_ptr<Queue> Queue::rehearse(const RailConfig& rail, const net::Interface& interface, const Card& card,
                                       const Plan& plan) {
  const bool needs_zero_copy = plan.mode.pinned && plan.mode.fastest == XdpMode::kZeroCopy;
  return open_as(needs_zero_copy ? layout_for_zero_copy(rail, card) : layout_for_copying(rail), false, interface, plan);
}

std::unique_ptr<Queue> Queue::open_as(const Layout& layout, bool zero_copy, const net::Interface& interface,
                                      const Plan& plan) {
  const std::string what = "queue " + std::to_string(plan.index) + " of " + interface.name;
  const Instant deadline = Clock::now() + plan.patience;
  for (;;) {
    // A failed bind leaves the rings unusable, so each attempt starts afresh.
    std::unique_ptr<Queue> queue{new Queue{layout, plan}};
    const int error = queue->bind(interface, layout.ring_frames, zero_copy);
    if (error == 0) return queue;
    if (error != EBUSY && zero_copy) {
      throw Error("the driver refuses zero copy on " + what + ": " + net::explain(error) +
                  "; set xdp_mode to auto or native");
    }
    if (error != EBUSY) throw refusal("cannot bind an AF_XDP socket to " + what, error);
    if (Clock::now() >= deadline) {
      throw Error(what + " already has an owner; stop the other node or AF_XDP program, give each its own " +
                  "`queues`, or use `transport: udp` for all but one");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }
}

Queue::Queue(const Layout& layout, const Plan& plan)
    : index_(plan.index), frame_bytes_(layout.frame_bytes), memory_(nullptr, {}) {
  const uint32_t receive_frames = layout.ring_frames + layout.spare_frames;
  const uint32_t frames = receive_frames + (plan.sends ? kSendFrames : 0);
  const size_t size = size_t{frames} * frame_bytes_;
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) net::throw_system_error("cannot allocate XDP frames; lower socket_buffer");
  memory_ = {static_cast<std::byte*>(memory), Unmap{size}};
  madvise(memory, size, MADV_HUGEPAGE);
  madvise(memory, size, MADV_DONTFORK);  // Or a fork would make the data side fault on every page.

  // Registering pins, and so touches, every page.
  const xsk_umem_config rings{
      .fill_size = std::bit_ceil(receive_frames), .comp_size = kSendFrames, .frame_size = frame_bytes_};
  xsk_umem* umem = nullptr;
  const int error = -xsk_umem__create(&umem, memory, size, &fill_ring_, &completion_ring_, &rings);
  if (error == ENOBUFS) {
    throw Error("cannot lock " + std::to_string(size >> 10) + " KiB for each XDP queue; raise `ulimit -l`, grant " +
                "CAP_IPC_LOCK, or lower socket_buffer");
  }
  if (error != 0) throw refusal("cannot open an AF_XDP socket", error);
  umem_.reset(umem);
  fcntl(xsk_umem__fd(umem), F_SETFD, FD_CLOEXEC);  // A child must not inherit the queue.
  close_on_fork(xsk_umem__fd(umem));
  keep_from_children<uint64_t>(fill_ring_);
  keep_from_children<uint64_t>(completion_ring_);

  sent_sizes_.resize(frames);
  free_frames_.reserve(kSendFrames);
  for (uint64_t frame = receive_frames; frame < frames; ++frame) free_frames_.push_back(frame * frame_bytes_);

  uint32_t slot = 0;
  xsk_ring_prod__reserve(&fill_ring_, receive_frames, &slot);
  for (uint64_t frame = 0; frame < receive_frames; ++frame) {
    *xsk_ring_prod__fill_addr(&fill_ring_, slot++) = frame * frame_bytes_;
  }
  xsk_ring_prod__submit(&fill_ring_, receive_frames);
}

// Returns an errno value, or 0.
//
// XDP_USE_NEED_WAKEUP is left out. With it, a driver may halt the whole queue at a full receive ring until the
// process wakes it, as i40e does. Without it the driver drops that one frame, and goes on to the host's.
int Queue::bind(const net::Interface& interface, uint32_t ring_frames, bool zero_copy) {
  xsk_socket_config options{.rx_size = ring_frames, .tx_size = kSendFrames};
  options.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD;
  options.bind_flags = zero_copy ? XDP_ZEROCOPY : XDP_COPY;
  xsk_socket* socket = nullptr;
  const int result =
      xsk_socket__create(&socket, interface.name.c_str(), index_, umem_.get(), &receive_ring_, &send_ring_, &options);
  socket_.reset(socket);
  if (result == 0) {
    keep_from_children<xdp_desc>(receive_ring_);
    keep_from_children<xdp_desc>(send_ring_);
  }
  zero_copy_ = zero_copy;
  return -result;
}

uint64_t Queue::receive_drops() const {
  xdp_statistics statistics{};
  socklen_t size = sizeof statistics;
  getsockopt(descriptor(), SOL_XDP, XDP_STATISTICS, &statistics, &size);
  return statistics.rx_dropped + statistics.rx_ring_full;
}

// A poll that does not block runs the driver once, so any time but 0 will do for SO_BUSY_POLL. The options came with
// Linux 5.11, as did busy polling of AF_XDP sockets.
bool Queue::prefer_busy_polling() {
  const auto set = [&](int option, int value) {
    return setsockopt(descriptor(), SOL_SOCKET, option, &value, sizeof value) == 0;
  };
  busy_polling_ = set(SO_PREFER_BUSY_POLL, 1) && set(SO_BUSY_POLL_BUDGET, kReceiveBurst) && set(SO_BUSY_POLL, 1);
  return busy_polling_;
}

uint32_t Queue::poll() {
  if (frames_held_ > 0) give_back_frames();
  return waiting();
}

void Queue::busy_poll() const { syscall(SYS_recvfrom, descriptor(), nullptr, 0, MSG_DONTWAIT, nullptr, nullptr); }

Bytes Queue::next_frame() {
  uint32_t slot = 0;
  frames_held_ += xsk_ring_cons__peek(&receive_ring_, 1, &slot);
  const xdp_desc& frame = *xsk_ring_cons__rx_desc(&receive_ring_, slot);
  return {memory_.get() + frame.addr, frame.len};
}

// The fill ring has a slot for every frame, but the kernel may be late in saying that it has read some.
void Queue::give_back_frames() {
  uint32_t slot = 0;
  if (xsk_ring_prod__reserve(&fill_ring_, frames_held_, &slot) == 0) return;
  for (uint32_t held = receive_ring_.cached_cons - frames_held_; held != receive_ring_.cached_cons; ++held) {
    *xsk_ring_prod__fill_addr(&fill_ring_, slot++) = xsk_ring_cons__rx_desc(&receive_ring_, held)->addr;
  }
  // In this order, a stop in between costs the driver none of its spare frames.
  xsk_ring_prod__submit(&fill_ring_, frames_held_);
  xsk_ring_cons__release(&receive_ring_, frames_held_);
  frames_held_ = 0;
}

bool Queue::stage(const Envelope& envelope, const Outgoing& datagram) {
  if (free_frames_.empty()) reap_sent_frames();
  uint32_t slot = 0;
  if (free_frames_.empty() || xsk_ring_prod__reserve(&send_ring_, 1, &slot) == 0) return false;
  const uint64_t frame = free_frames_.back();
  free_frames_.pop_back();
  const auto size = static_cast<uint16_t>(write_frame(memory_.get() + frame, envelope, datagram));
  *xsk_ring_prod__tx_desc(&send_ring_, slot) = {.addr = frame, .len = size};
  sent_sizes_[frame >> std::countr_zero(frame_bytes_)] = size;
  bytes_in_flight_ += size;
  ++frames_staged_;
  return true;
}

size_t Queue::flush() {
  xsk_ring_prod__submit(&send_ring_, std::exchange(frames_staged_, 0));
  const size_t dropped = send_frames();
  if (busy_polling_ && !kernel_has_taken_all()) wake_driver();
  stalled_ = !kernel_has_taken_all();
  reap_sent_frames();
  return dropped;
}

// On a socket that prefers busy polling, `sendto` only runs the queue's receive loop. That sends nothing if the driver
// has another loop for sending, or in copy mode on the first kernels to have the option. `ppoll` always starts a send.
void Queue::wake_driver() const {
  pollfd socket{.fd = descriptor(), .events = POLLOUT};
  timespec at_once{};
  syscall(SYS_ppoll, &socket, 1, &at_once, nullptr, 0);
}

// In copy mode each call sends at most 32 frames, and stops after one that the driver drops.
size_t Queue::send_frames() {
  size_t dropped = 0;
  for (size_t call = 0; call < Transport::kMaxSendBurst; ++call) {
    const uint32_t room_before = xsk_prod_nb_free(&send_ring_, kSendFrames);
    if (room_before == kSendFrames) break;
    if (syscall(SYS_sendto, descriptor(), nullptr, 0, MSG_DONTWAIT, nullptr, 0) == 0 || zero_copy_) break;
    if (errno == EBUSY) ++dropped;
    if (xsk_prod_nb_free(&send_ring_, kSendFrames) == room_before) break;
  }
  return dropped;
}

void Queue::reap_sent_frames() {
  uint32_t slot = 0;
  const uint32_t count = xsk_ring_cons__peek(&completion_ring_, kSendFrames, &slot);
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t frame = *xsk_ring_cons__comp_addr(&completion_ring_, slot + i);
    bytes_in_flight_ -= sent_sizes_[frame >> std::countr_zero(frame_bytes_)];
    free_frames_.push_back(frame);
  }
  xsk_ring_cons__release(&completion_ring_, count);
}

}  // namespace fanfare::xdp
