#include "transport/xdp/queue.h"

#include <fcntl.h>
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

uint32_t frame_bytes(const RailConfig& rail) {
  return XDP_PACKET_HEADROOM + kDatagramOffset + effective_packet_size(rail) <= 2048 ? 2048 : 4096;
}

uint32_t receive_frames(const RailConfig& rail) {
  return std::bit_floor(
      static_cast<uint32_t>(std::clamp<uint64_t>(rail.socket_buffer / frame_bytes(rail), 512, 32768)));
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

uint32_t Queue::capacity(const RailConfig& rail) { return receive_frames(rail) - kReceiveBurst; }

std::unique_ptr<Queue> Queue::open(const RailConfig& rail, const net::Interface& interface, const Plan& plan) {
  const std::string what = "queue " + std::to_string(plan.index) + " of " + interface.name;
  const Instant deadline = Clock::now() + plan.patience;
  bool zero_copy = plan.mode == XdpMode::kAuto || plan.mode == XdpMode::kZeroCopy;
  for (;;) {
    // A failed bind leaves the rings unusable, so each attempt starts afresh.
    std::unique_ptr<Queue> queue{new Queue{rail, plan}};
    const int error = queue->bind(interface, zero_copy);
    if (error == 0) return queue;
    if (error == EBUSY) {
      if (Clock::now() >= deadline) {
        throw Error(what + " already has an owner; stop the other node or AF_XDP program, give each its own " +
                    "`queues`, or use `transport: udp` for all but one");
      }
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
    } else if (!zero_copy) {
      throw refusal("cannot bind an AF_XDP socket to " + what, error);
    } else if (plan.mode == XdpMode::kZeroCopy) {
      throw Error("the driver refuses zero copy on " + what + ": " + net::explain(error) +
                  "; set xdp_mode to auto or native");
    } else {
      zero_copy = false;
    }
  }
}

Queue::Queue(const RailConfig& rail, const Plan& plan)
    : index_(plan.index), frame_bytes_(frame_bytes(rail)), receive_frames_(receive_frames(rail)), memory_(nullptr, {}) {
  const uint32_t frames = receive_frames_ + (plan.sends ? kSendFrames : 0);
  const size_t size = size_t{frames} * frame_bytes_;
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) net::throw_system_error("cannot allocate XDP frames; lower socket_buffer");
  memory_ = {static_cast<std::byte*>(memory), Unmap{size}};
  madvise(memory, size, MADV_HUGEPAGE);
  madvise(memory, size, MADV_DONTFORK);  // Or a fork would make the data side fault on every page.

  // Registering pins, and so touches, every page.
  const xsk_umem_config layout{.fill_size = receive_frames_, .comp_size = kSendFrames, .frame_size = frame_bytes_};
  xsk_umem* umem = nullptr;
  const int error = -xsk_umem__create(&umem, memory, size, &fill_ring_, &completion_ring_, &layout);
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
  for (uint64_t frame = receive_frames_; frame < frames; ++frame) free_frames_.push_back(frame * frame_bytes_);

  uint32_t slot = 0;
  xsk_ring_prod__reserve(&fill_ring_, receive_frames_, &slot);
  for (uint64_t frame = 0; frame < receive_frames_; ++frame) {
    *xsk_ring_prod__fill_addr(&fill_ring_, slot++) = frame * frame_bytes_;
  }
  xsk_ring_prod__submit(&fill_ring_, receive_frames_);
}

// Returns an errno value, or 0.
int Queue::bind(const net::Interface& interface, bool zero_copy) {
  xsk_socket_config options{.rx_size = receive_frames_, .tx_size = kSendFrames};
  options.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD;
  options.bind_flags = XDP_USE_NEED_WAKEUP | (zero_copy ? XDP_ZEROCOPY : XDP_COPY);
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

uint32_t Queue::poll() {
  if (frames_held_ > 0) give_back_frames();
  const uint32_t frames = waiting();
  if (frames == 0 && xsk_ring_prod__needs_wakeup(&fill_ring_) != 0) {
    syscall(SYS_recvfrom, descriptor(), nullptr, 0, MSG_DONTWAIT, nullptr, nullptr);
  }
  return frames;
}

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
  xsk_ring_cons__release(&receive_ring_, frames_held_);
  xsk_ring_prod__submit(&fill_ring_, frames_held_);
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

// In copy mode each call sends at most 32 frames, and stops after one that the driver drops.
size_t Queue::flush() {
  xsk_ring_prod__submit(&send_ring_, std::exchange(frames_staged_, 0));
  size_t dropped = 0;
  for (size_t call = 0; call < Transport::kMaxSendBurst && xsk_ring_prod__needs_wakeup(&send_ring_) != 0; ++call) {
    const uint32_t room_before = xsk_prod_nb_free(&send_ring_, kSendFrames);
    if (room_before == kSendFrames) break;
    const long result = syscall(SYS_sendto, descriptor(), nullptr, 0, MSG_DONTWAIT, nullptr, 0);
    if (result == 0 || zero_copy_) break;
    if (errno == EBUSY) ++dropped;
    if (xsk_prod_nb_free(&send_ring_, kSendFrames) == room_before) break;
  }
  stalled_ = !kernel_has_taken_all();
  reap_sent_frames();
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
