#include "transport/xdp/attachment.h"

#include <algorithm>

#include "transport/xdp/card.h"
#include "transport/xdp/preflight.h"

namespace fanfare::xdp {
namespace {

// Empty if the program is native, or if nothing faster was wanted.
std::string why_generic(const Program& program, const net::Interface& interface, const ModeChoice& mode) {
  if (program.native()) return "";
  if (mode.fastest == XdpMode::kGeneric) return mode.advice;
  if (!program.attached_by_another()) return "the driver of " + interface.name + " refuses native XDP";
  return "another node attached the program to " + interface.name + " in that mode; for a faster one, set that " +
         "node's xdp_mode to native, or start this node first if the other's is auto";
}

}  // namespace

Attachment::Attachment(const RailConfig& rail, const net::Interface& interface, std::shared_ptr<Program> program,
                       const Options& options)
    : advice_(why_generic(*program, interface, options.mode)),
      longest_ip_packet_(Queue::longest_ip_packet(rail)),
      children_(interface),
      program_(std::move(program)) {
  const Card card = examine_card(interface);  // Afresh, because virtio_net adds queues for a native program.
  const ModeChoice mode = program_->native() ? options.mode : ModeChoice{.fastest = XdpMode::kGeneric};
  for (const int index : queues_to_serve(rail, interface, card)) {
    queues_.push_back(Queue::open(rail, interface, card, {index, queues_.empty(), mode, options.patience}));
  }
  // A generic program runs outside the driver, so its sockets have no receive loop to run.
  busy_polling_ = options.spins && program_->native() &&
                  std::all_of(queues_.begin(), queues_.end(), [](auto& queue) { return queue->prefer_busy_polling(); });
  for (const auto& queue : queues_) program_->serve(queue->index(), queue->descriptor());
  program_->forget_stale_claims();
}

std::span<const Incoming> Attachment::receive(net::LowWater& low_water) {
  if (watcher_ != nullptr && ++polls_since_armed_ > net::PollSet::kPollsBeforeLeaving) {
    for (const auto& queue : queues_) watcher_->remove(queue->descriptor());
    watcher_ = nullptr;
  }

  // Queues take turns to go first, so that a busy one cannot fill every burst.
  size_t count = 0;
  if (++first_queue_ == queues_.size()) first_queue_ = 0;
  for (size_t turn = first_queue_; turn < first_queue_ + queues_.size(); ++turn) {
    Queue& queue = *queues_[turn < queues_.size() ? turn : turn - queues_.size()];
    const uint32_t waiting = queue.poll();
    if (waiting > 1) low_water.observe(waiting);
    for (size_t left = std::min<size_t>(waiting, datagrams_.size() - count); left > 0; --left) {
      if (const std::optional<Incoming> datagram = read_frame(queue.next_frame())) {
        datagrams_[count++] = *datagram;
      } else {
        damaged_frames_.fetch_add(1, std::memory_order_relaxed);
      }
    }
  }
  // One queue a call, because each takes a system call, during which a frame in another's ring would wait.
  if (busy_polling_ && count == 0) {
    if (++busy_polled_queue_ == queues_.size()) busy_polled_queue_ = 0;
    queues_[busy_polled_queue_]->busy_poll();
  }
  return {datagrams_.data(), count};
}

bool Attachment::arm(const net::PollSet& poll_set) {
  polls_since_armed_ = 0;
  for (const auto& queue : queues_) {
    if (queue->waiting() > 0 || (watcher_ == nullptr && !poll_set.try_add(queue->descriptor()))) return false;
  }
  watcher_ = &poll_set;
  return true;
}

std::string Attachment::describe() const {
  const bool zero_copy = std::all_of(queues_.begin(), queues_.end(), [](const auto& q) { return q->zero_copy(); });
  const char* const copying_mode = program_->native() ? "native" : "generic";
  std::string text = std::string{"XDP runs in "} + (zero_copy ? "zero_copy" : copying_mode) + " mode, on queue";
  const char* separator = queues_.size() > 1 ? "s " : " ";
  for (const auto& queue : queues_) text += std::exchange(separator, ", ") + std::to_string(queue->index());
  if (busy_polling_) text += ", with busy polling";
  if (!advice_.empty()) text += ": " + advice_;
  return text;
}

uint64_t Attachment::receive_drops() const {
  uint64_t drops = damaged_frames_.load(std::memory_order_relaxed);
  for (const auto& queue : queues_) drops += queue->receive_drops();
  return drops;
}

void Attachment::set_claimed(net::Endpoint destination, bool claimed) {
  const std::pair key{destination.address, destination.port};
  if (claimed == claims_.contains(key)) return;
  if (claimed) {
    program_->claim(destination, longest_ip_packet_);
    claims_.insert(key);
  } else {
    program_->release(destination);
    claims_.erase(key);
  }
}

}  // namespace fanfare::xdp
