// The data side of the verbs transport. It outlives every queue pair: the control side attaches one, and detaches it
// again, whether or not the data side is running.
#pragma once

#include <deque>

#include "transport/verbs/gate.h"
#include "transport/verbs/receive_queue.h"
#include "transport/verbs/routes.h"
#include "transport/verbs/send_queue.h"
#include "transport/verbs/waiting_room.h"
#include "transport/verbs/wakeup.h"

namespace fanfare::verbs {

class DataSide : public Transport {
 public:
  DataSide(const Config& config, const RailConfig& rail);

  size_t send(std::span<const Outgoing> burst) final;
  std::span<const Incoming> receive() final;
  bool can_send(uint32_t group) final;
  void expect(const PeerAddress& peer) final;
  size_t backlog() final;
  uint32_t receive_capacity() final;
  bool arm() final;
  int receive_descriptor() const final { return data_wakeup_.descriptor(); }
  int control_descriptor() const final { return control_wakeup_.descriptor(); }

  // ---- For the control side.

  // Slabs are kept for good, since the data side may still be reading a datagram in one.
  const Slab& slab_for(const Port& port);

  void attach(const Queues& queues, const Slab& slab);

  // Waits until `deadline` for sends to leave. Afterwards the data side touches no queue and no route.
  void detach(Instant deadline);

  // Gives a route a new handle, or none. The old one is destroyed once the sends that use it have completed.
  void reroute(Route& route, AddressHandle& owned, AddressHandle replacement);
  void destroy_unused_handles();

  // Call once the queue pair is gone.
  void forget_sends();

  Route& group_route(uint32_t group) { return groups_.at(group); }
  PeerTable& peers() { return peers_; }
  void await_current_call() const { gate_.await_current_call(); }
  void set_header_format(HeaderFormat format) { receives_.set_format(format); }

  // Whether a send or a receive has failed since the last call.
  bool take_fault() { return fault_.exchange(false); }

  const Wakeup& data_wakeup() const { return data_wakeup_; }
  const Wakeup& control_wakeup() const { return control_wakeup_; }

 protected:
  uint64_t send_drops() const { return sends_.drops() + abandoned_; }
  net::LowWater& low_water() { return receives_.low_water(); }

 private:
  bool stage_to_peer(const Outgoing& datagram);
  PeerRoute* find_or_ask(const PeerAddress& peer);
  bool can_release_waiting() const { return !waiting_.empty() && peers_.version() != released_version_; }
  void release_waiting();
  void use_idle_time();
  void report_failures();

  Gate gate_;
  std::vector<Route> groups_;
  size_t group_count_;
  WaitingRoom waiting_;
  ReceiveQueue receives_;
  SendQueue sends_;
  PeerTable peers_;
  uint32_t released_version_ = 0;
  Queues queues_;
  std::atomic<uint32_t> receive_capacity_;
  std::atomic<bool> fault_ = false;
  Wakeup data_wakeup_;
  Wakeup control_wakeup_;

  // The control side's own.
  uint32_t packet_size_;
  uint32_t receive_depth_;
  uint64_t abandoned_ = 0;
  std::deque<Slab> slabs_;
  std::vector<std::pair<uint64_t, AddressHandle>> retired_;  // Each after the number of its last send.
};

}  // namespace fanfare::verbs
