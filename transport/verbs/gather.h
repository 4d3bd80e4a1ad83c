#pragma once

#include <cstring>

#include "transport/transport.h"

namespace fanfare::verbs {

// Copies from kEnd to twice that many bytes, as two ends that may overlap.
template <size_t kEnd>
[[gnu::always_inline]] inline void copy_ends(std::byte* to, const std::byte* from, size_t size) {
  std::memcpy(to, from, kEnd);
  std::memcpy(to + size - kEnd, from + size - kEnd, kEnd);
}

// For a packet's header or a small record, a call to memcpy would cost more than the copying.
[[gnu::always_inline]] inline void copy_piece(std::byte* to, Bytes piece) {
  const size_t size = piece.size();
  if (size >= 32 && size <= 64) {
    copy_ends<32>(to, piece.data(), size);
  } else if (size >= 64 && size <= 128) {
    copy_ends<64>(to, piece.data(), size);
  } else if (size != 0) {
    std::memcpy(to, piece.data(), size);
  }
}

// Writes a datagram's two pieces end to end, and nothing beyond them.
[[gnu::always_inline]] inline void gather(std::byte* to, Bytes header, Bytes payload) {
  copy_piece(to, header);
  copy_piece(to + header.size(), payload);
}

}  // namespace fanfare::verbs
