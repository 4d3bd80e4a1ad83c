#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "transport/transport.h"

namespace fanfare::verbs {

// Copies of the first datagrams to peers whose routes are not ready, so that a first NAK or repair is late, not lost.
// Data side.
class WaitingRoom {
 public:
  explicit WaitingRoom(size_t packet_size) : packet_size_(packet_size), memory_(kSeats * packet_size) {
    for (size_t i = 0; i < kSeats; ++i) seats_[i].buffer = &memory_[i * packet_size];
  }

  bool empty() const { return taken_ == 0; }

  // False if the datagram is too long, the room is full or the peer has had its share.
  bool admit(const Outgoing& datagram) {
    const size_t size = datagram.header.size() + datagram.payload.size();
    const auto same_peer = [&](const Seat& seat) { return seat.peer == *datagram.peer; };
    if (size > packet_size_ || taken_ == kSeats) return false;
    if (std::count_if(seats_.begin(), seats_.begin() + taken_, same_peer) == kSeatsPerPeer) return false;
    Seat& seat = seats_[taken_++];
    seat.peer = *datagram.peer;
    seat.size = size;
    std::byte* after_header = std::copy(datagram.header.begin(), datagram.header.end(), seat.buffer);
    std::copy(datagram.payload.begin(), datagram.payload.end(), after_header);
    return true;
  }

  // Offers each datagram in order, and lets go of those for which `take(peer, bytes)` is true. Their bytes last until
  // the next `admit`.
  void offer(auto&& take) {
    size_t kept = 0;
    for (size_t i = 0; i < taken_; ++i) {
      if (!take(seats_[i].peer, Bytes{seats_[i].buffer, seats_[i].size})) std::swap(seats_[kept++], seats_[i]);
    }
    taken_ = kept;
  }

  // Returns how many there were.
  size_t clear() { return std::exchange(taken_, 0); }

 private:
  static constexpr size_t kSeats = 128;
  static constexpr int kSeatsPerPeer = 64;

  struct Seat {
    PeerAddress peer;
    std::byte* buffer = nullptr;
    size_t size = 0;
  };

  size_t taken_ = 0;
  size_t packet_size_;
  std::vector<std::byte> memory_;
  std::array<Seat, kSeats> seats_;
};

}  // namespace fanfare::verbs
