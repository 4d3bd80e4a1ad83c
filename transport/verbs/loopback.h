// A queue pair of its own that sends to itself, so that nothing leaves the adapter. It waits, so it is no data path.
#pragma once

#include <poll.h>

#include "config/effective.h"
#include "transport/verbs/joiner.h"
#include "transport/verbs/queue_pair.h"
#include "transport/verbs/receive_queue.h"
#include "transport/verbs/send_queue.h"

namespace fanfare::verbs {

// `Rings` is one of those in rings.h.
template <class Rings>
class Loopback {
 public:
  static constexpr size_t kMaxBurst = receive_capacity_of(kMinReceiveDepth);

  // Throws Error.
  Loopback(const Port& port, const Config& config, const RailConfig& rail)
      : slab_({effective_packet_size(rail), port.mtu(), kMinReceiveDepth}, port.numa_node),
        address_(address_of(port, rail)),
        pair_(port, config.qkey, slab_),
        sends_(effective_packet_size(rail)),
        self_{Rings::Send::address_of(*address_), pair_.queues().pair->qp_num} {
    receives_.set_format(header_format(port));
    receives_.attach(pair_.queues(), slab_);
    sends_.attach(pair_.queues(), slab_);
  }

  // With one doorbell. False if earlier sends have not made room.
  bool send(std::span<const Bytes> burst) {
    if (sends_.room(burst.size()) < burst.size()) return false;
    for (const Bytes datagram : burst) {
      const Bytes header = datagram.first(datagram.size() / 3);
      const Bytes payload = datagram.subspan(header.size());
      if (burst.size() == 1 && sends_.try_post_inline(route_, self_, header, payload)) return true;
      sends_.stage(route_, self_, header, payload);
    }
    sends_.post();
    return true;
  }

  // Whether they all come back intact and in order. Others are passed over: a queue pair's number may have been used
  // before.
  bool await(std::span<const Bytes> burst) {
    for (int look = 0; !burst.empty() && look < kSpins + kNaps; ++look) {
      for (const Incoming& arrived : receives_.receive()) {
        const bool is_next = !burst.empty() && queue_pair_of(arrived.from) == self_.queue_pair &&
                             std::equal(arrived.bytes.begin(), arrived.bytes.end(), burst[0].begin(), burst[0].end());
        if (is_next) burst = burst.subspan(1);
      }
      if (look >= kSpins && !burst.empty()) std::this_thread::sleep_for(kNap);
    }
    return burst.empty();
  }

  // Whether a datagram would wake a sleeper.
  bool wakes_for(Bytes datagram) {
    receives_.arm();
    pollfd channel{pair_.queues().channel->fd, POLLIN};
    if (!send({&datagram, 1})) return false;
    for (int nap = 0; ::poll(&channel, 1, 0) != 1; ++nap) {
      if (nap == kNaps) return false;
      std::this_thread::sleep_for(kNap);
    }
    ibv_cq* queue = nullptr;
    void* unused = nullptr;
    if (ibv_get_cq_event(pair_.queues().channel, &queue, &unused) != 0) return false;
    ibv_ack_cq_events(queue, 1);
    receives_.count_event();
    return await({&datagram, 1});
  }

  // With all that has completed.
  const typename Rings::Send& reaped_sends() {
    sends_.reap();
    return sends_.ring();
  }

 private:
  // Patience is counted in naps, about a second's worth, so that a process that is held up does not run out of it.
  static constexpr int kSpins = 4000;
  static constexpr int kNaps = 10'000;
  static constexpr std::chrono::microseconds kNap{50};

  static Handle<ibv_ah, ibv_destroy_ah> address_of(const Port& port, const RailConfig& rail) {
    ibv_ah_attr address = roce_address(from_verbs(port.gid.gid), port.gid.gid_index, port.number, rail);
    address.dlid = port.infiniband() ? port.attributes.lid : 0;  // With a GRH, as virtual functions need.
    Handle<ibv_ah, ibv_destroy_ah> handle{ibv_create_ah(port.domain.get(), &address)};
    if (!handle) throw PortDown(port.name() + " has no route to its own address: " + error_text());
    return handle;
  }

  Slab slab_;
  Handle<ibv_ah, ibv_destroy_ah> address_;
  QueuePair pair_;
  SendQueue<typename Rings::Send> sends_;
  ReceiveQueue<typename Rings::Receive> receives_;
  Destination self_;
  Route route_;
};

}  // namespace fanfare::verbs
