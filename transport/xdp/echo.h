#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "transport/transport.h"

namespace fanfare::xdp {

// A node's own multicast on its way back to it, which a card does not deliver. Data side only.
class Echo {
 public:
  Echo(size_t datagrams, size_t packet_size) {
    for (Half& half : halves_)
      half = {std::vector<std::byte>(datagrams * packet_size), std::vector<Incoming>(datagrams)};
  }

  bool empty() const { return halves_[filling_].count == 0; }

  // Returns false if there is no room.
  bool add(const Outgoing& datagram, const PeerAddress& from) {
    Half& half = halves_[filling_];
    if (half.count == half.datagrams.size()) return false;
    std::byte* const begin = half.bytes.data() + half.bytes_used;
    std::byte* end = std::copy(datagram.header.begin(), datagram.header.end(), begin);
    end = std::copy(datagram.payload.begin(), datagram.payload.end(), end);
    half.bytes_used += end - begin;
    half.datagrams[half.count++] = {{begin, end}, from};
    return true;
  }

  // Valid until the next call, whatever is added meanwhile.
  std::span<const Incoming> take() {
    const Half& full = halves_[filling_];
    filling_ ^= 1;
    halves_[filling_].count = halves_[filling_].bytes_used = 0;
    return {full.datagrams.data(), full.count};
  }

 private:
  struct Half {
    std::vector<std::byte> bytes;
    std::vector<Incoming> datagrams;
    size_t bytes_used = 0;
    size_t count = 0;
  };

  std::array<Half, 2> halves_;
  size_t filling_ = 0;
};

}  // namespace fanfare::xdp
