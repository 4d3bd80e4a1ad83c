// The receiving half of a queue pair: which slots are being read, and when to post them again. Data side, or the
// control side while the gate is closed.
#pragma once

#include <atomic>

#include "transport/net/low_water.h"
#include "transport/verbs/handles.h"
#include "transport/verbs/peer.h"
#include "transport/verbs/slab.h"

namespace fanfare::verbs {

inline constexpr uint32_t kReceiveBatch = 16;
inline constexpr uint32_t kMinReceiveDepth = 4 * kReceiveBatch;

constexpr uint32_t repost_threshold(uint32_t depth) { return std::min(depth / 4, 64U); }

// Slots that wait to be reposted do not count.
constexpr uint32_t receive_capacity_of(uint32_t depth) { return depth - repost_threshold(depth) - kReceiveBatch; }

// `Ring` is verbs::ReceiveRing or mlx5::ReceiveRing.
template <class Ring>
class ReceiveQueue {
 public:
  // Posts every slot but those of the last batch, which the caller of `receive` may still be reading. Throws Error.
  void attach(const Queues& queues, const Slab& slab) {
    depth_ = slab.receive_depth();
    oldest_spent_ = (oldest_spent_ + spent_) % depth_;
    spent_ = depth_;
    catch_up_at_ = repost_threshold(depth_);
    fetched_ = {};
    failed_ = false;
    ring_.attach(queues, slab.receive_slots(), oldest_spent_);
    repost(depth_ - kReceiveBatch);
    if (failed_) throw PortDown("the queue pair takes no receives");
  }

  [[gnu::always_inline]] std::span<const Incoming> receive() {
    if (spent_ >= catch_up_at_) [[unlikely]] {
      return catch_up_and_receive();
    }
    return hand_out(poll(current_));
  }

  // Whether the next `receive` has anything. It leaves the last batch intact.
  bool ready() {
    if (fetched_.slots == 0) fetched_ = poll(spare_);
    if (fetched_.slots != 0) catch_up_at_ = 0;
    return fetched_.slots != 0;
  }

  // Asks for an event at the next completion.
  void arm() { ring_.arm(); }
  void count_event() { ring_.count_event(); }

  // Whether a receive has failed since the last call.
  bool take_failure() { return failed_ && std::exchange(failed_, false); }

  // ---- Any thread.

  void set_format(HeaderFormat format) { format_.store(format, std::memory_order_relaxed); }

  // No device tells how many datagrams wait. This observes how many were taken without finding the queue empty, which
  // is at least as many.
  net::LowWater& low_water() { return low_water_; }

 private:
  struct Batch {
    size_t slots = 0;
    size_t datagrams = 0;  // Fewer, if a receive failed or was empty.
  };

  [[gnu::always_inline]] Batch poll(Incoming* out) {
    size_t datagrams = 0;
    const size_t slots = ring_.poll(
        kReceiveBatch, [&](const auto& completion) __attribute__((always_inline)) {
          if (!completion.succeeded()) [[unlikely]] {
            failed_ = true;
            return;
          }
          const std::byte* slot = completion.slot();
          const std::byte* payload = slot + kGrhBytes;
          __builtin_prefetch(payload);  // The device has just written it, so it is in no core's cache.
          const uint32_t size = completion.size();
          if (size <= kGrhBytes) [[unlikely]] {
            return;
          }
          out->bytes = {payload, size - kGrhBytes};
          read_sender(out->from, slot, completion, format_.load(std::memory_order_relaxed));
          ++out;
          ++datagrams;
        });
    return {slots, datagrams};
  }

  [[gnu::always_inline]] std::span<const Incoming> hand_out(Batch batch) {
    if (batch.slots == 0) {
      run_ = 0;
      if (spent_ >= kReceiveBatch) repost(spent_);  // Repost now, when that delays no datagram.
      return {};
    }
    spent_ += batch.slots;
    if (batch.slots == kReceiveBatch) observe_backlog();
    return {current_, batch.datagrams};
  }

  [[gnu::noinline]] std::span<const Incoming> catch_up_and_receive() {
    catch_up_at_ = repost_threshold(depth_);
    if (spent_ >= catch_up_at_) repost(spent_);
    if (fetched_.slots == 0) return hand_out(poll(current_));
    std::swap(current_, spare_);
    return hand_out(std::exchange(fetched_, {}));
  }

  [[gnu::noinline]] void repost(size_t count) {
    if (!ring_.post(oldest_spent_, count)) failed_ = true;
    oldest_spent_ = (oldest_spent_ + count) % depth_;
    spent_ -= count;
  }

  [[gnu::noinline]] void observe_backlog() {
    run_ = std::min(run_ + kReceiveBatch, depth_);
    low_water_.observe(run_);
  }

  size_t spent_ = 0;        // Slots handed out and not yet posted again, from `oldest_spent_` on.
  size_t catch_up_at_ = 0;  // So many spent slots must be reposted. Zero while a batch is fetched, so one test serves.
  Batch fetched_;           // What `ready` took, into `spare_`.
  Incoming* current_ = batches_[0];
  Incoming* spare_ = batches_[1];
  uint32_t run_ = 0;
  std::atomic<HeaderFormat> format_ = HeaderFormat::kInfiniBand;
  bool failed_ = false;
  Ring ring_;
  Incoming batches_[2][kReceiveBatch]{};
  size_t oldest_spent_ = 0;
  uint32_t depth_ = 0;
  net::LowWater low_water_;
};

}  // namespace fanfare::verbs
