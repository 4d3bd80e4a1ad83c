#include "transport/verbs/data_side.h"

#include "config/effective.h"

namespace fanfare::verbs {
namespace {

constexpr uint32_t kMulticastQueuePair = 0xffffff;
constexpr uint32_t kMinReceiveDepth = 4 * ReceiveQueue::kBatch;

}  // namespace

DataSide::DataSide(const Config& config, const RailConfig& rail)
    : groups_(size_t{config.groups} + 1),
      group_count_(groups_.size()),
      waiting_(effective_packet_size(rail)),
      sends_(effective_packet_size(rail), config.qkey),
      receive_capacity_(ReceiveQueue::capacity(std::max(rail.receive_queue, kMinReceiveDepth))),
      packet_size_(effective_packet_size(rail)),
      receive_depth_(std::max(rail.receive_queue, kMinReceiveDepth)) {}

size_t DataSide::send(std::span<const Outgoing> burst) {
  const Gate::Pass pass{gate_};
  const size_t offered = std::min(burst.size(), kMaxSendBurst);
  if (!pass) [[unlikely]] {
    sends_.count_drops(offered);
    return offered;
  }
  if (can_release_waiting()) [[unlikely]] {
    release_waiting();
  }

  const size_t taken = sends_.room(offered);
  for (const Outgoing& datagram : burst.first(taken)) {
    if (datagram.peer != nullptr) {
      if (stage_to_peer(datagram)) continue;
    } else if (datagram.group < group_count_) [[likely]] {
      Route& route = groups_[datagram.group];
      ibv_ah* handle = route.handle.load();
      if (handle && sends_.stage(route, handle, kMulticastQueuePair, datagram.header, datagram.payload)) continue;
    }
    sends_.count_drops(1);
  }
  sends_.post();
  if (sends_.take_failure()) [[unlikely]] {
    report_failures();
  }
  return taken;
}

bool DataSide::stage_to_peer(const Outgoing& datagram) {
  PeerRoute* route = find_or_ask(*datagram.peer);
  if (route == nullptr) return false;
  const bool asked = route->state.load() == PeerRoute::State::kAsked;
  if (ibv_ah* handle = route->handle.load()) {
    return sends_.stage(*route, handle, queue_pair_of(*datagram.peer), datagram.header, datagram.payload);
  }
  return asked && waiting_.admit(datagram);
}

PeerRoute* DataSide::find_or_ask(const PeerAddress& peer) {
  if (PeerRoute* known = peers_.find(peer)) return known;
  PeerRoute* asked = peers_.ask(peer);
  if (asked != nullptr) control_wakeup_.wake();
  return asked;
}

void DataSide::release_waiting() {
  const uint32_t version = peers_.version();
  bool had_room = true;
  waiting_.offer([&](const PeerAddress& peer, Bytes bytes) {
    PeerRoute* route = peers_.find(peer);
    if (route != nullptr && route->state.load() == PeerRoute::State::kAsked) return false;
    had_room = had_room && sends_.room(1) == 1;
    if (!had_room) return false;
    ibv_ah* handle = route != nullptr ? route->handle.load() : nullptr;
    if (handle == nullptr || !sends_.stage(*route, handle, queue_pair_of(peer), bytes, {})) sends_.count_drops(1);
    sends_.post();
    return true;
  });
  if (had_room) released_version_ = version;
}

std::span<const Incoming> DataSide::receive() {
  const Gate::Pass pass{gate_};
  if (!pass) [[unlikely]] {
    return {};
  }
  if (can_release_waiting()) [[unlikely]] {
    release_waiting();
  }
  const std::span<const Incoming> arrived = receives_.receive();
  if (arrived.empty()) use_idle_time();
  return arrived;
}

void DataSide::use_idle_time() {
  if (sends_.awaits_completion()) sends_.reap();
  if (receives_.take_failure() || sends_.take_failure()) report_failures();
}

void DataSide::report_failures() {
  if (!fault_.exchange(true)) control_wakeup_.wake();
}

bool DataSide::can_send(uint32_t group) {
  return group < group_count_ && groups_[group].handle.load(std::memory_order_relaxed) != nullptr;
}

void DataSide::expect(const PeerAddress& peer) {
  if (const Gate::Pass pass{gate_}; pass) find_or_ask(peer);
}

size_t DataSide::backlog() {
  const Gate::Pass pass{gate_};
  if (!pass) return 0;
  if (sends_.awaits_completion()) sends_.reap();
  return sends_.backlog();
}

uint32_t DataSide::receive_capacity() { return receive_capacity_.load(std::memory_order_relaxed); }

bool DataSide::arm() {
  if (data_wakeup_.clear()) return false;  // Something became possible, perhaps since the caller last looked.
  const Gate::Pass pass{gate_};
  if (!pass) return true;  // Attaching a queue pair wakes the data side.

  ibv_cq* queue = nullptr;
  void* unused = nullptr;
  while (ibv_get_cq_event(queues_.channel, &queue, &unused) == 0) ibv_ack_cq_events(queue, 1);

  // A notification is only for completions that come after it is asked for, so look once more each time.
  ibv_req_notify_cq(queues_.received, 0);
  if (sends_.take_stalled()) {
    ibv_req_notify_cq(queues_.sent, 0);
    if (sends_.room(1) == 1) return false;
  }
  use_idle_time();
  return !receives_.ready() && !can_release_waiting();
}

const Slab& DataSide::slab_for(const Port& port) {
  const uint32_t depth = std::min(receive_depth_, port.max_queue_depth);
  // Only the newest slab can be reused: the receive queue knows which of its slots are still being read.
  if (slabs_.empty() || slabs_.back().mtu() < port.mtu() || slabs_.back().receive_depth() > depth) {
    slabs_.emplace_back(packet_size_, port.mtu(), depth, port.numa_node);
  }
  return slabs_.back();
}

void DataSide::attach(const Queues& queues, const Slab& slab) {
  receives_.attach(queues, slab);
  sends_.attach(queues, slab);
  queues_ = queues;
  receive_capacity_ = ReceiveQueue::capacity(slab.receive_depth());
  fault_ = false;
  data_wakeup_.watch(queues.channel->fd);
  gate_.open();
  data_wakeup_.wake();
}

void DataSide::detach(Instant deadline) {
  gate_.close();
  data_wakeup_.forget(queues_.channel->fd);
  abandoned_ += waiting_.clear();
  if (Clock::now() < deadline) sends_.drain(deadline);
}

void DataSide::reroute(Route& route, AddressHandle& owned, AddressHandle replacement) {
  route.handle.store(replacement.handle.get());
  std::swap(owned, replacement);
  if (!replacement.handle) return;
  gate_.await_current_call();
  retired_.emplace_back(route.last_send.load(), std::move(replacement));
}

void DataSide::destroy_unused_handles() {
  const uint64_t completed = sends_.completed();
  std::erase_if(retired_, [&](const auto& entry) { return entry.first <= completed; });
}

void DataSide::forget_sends() {
  sends_.abandon();
  retired_.clear();
}

}  // namespace fanfare::verbs
