// What the rings of a queue pair are given, whether the provider drives them or they are written directly.
#pragma once

#include <infiniband/verbs.h>

#include "transport/transport.h"

namespace fanfare::verbs {

inline constexpr uint32_t kSendDepth = 256;

// With 68 bytes of UD headers, this fills the 256 bytes that mlx5 can push together with the doorbell.
inline constexpr uint32_t kMaxInlineBytes = 188;

// A UD receive starts with room for the global routing header, whether or not the packet had one.
inline constexpr uint32_t kGrhBytes = 40;

struct Queues {
  ibv_qp* pair = nullptr;
  ibv_cq* sent = nullptr;
  ibv_cq* received = nullptr;
  // The same two, where the provider has thread domains: only the extended calls poll without a lock. Soft-RoCE has
  // none, which is as well, because its extended calls are broken before rdma-core 55.
  ibv_cq_ex* sent_unlocked = nullptr;
  ibv_cq_ex* received_unlocked = nullptr;
  ibv_comp_channel* channel = nullptr;
  uint32_t qkey = 0;
  uint32_t memory_key = 0;
  uint32_t inline_bytes = 0;    // At most kMaxInlineBytes.
  bool gathers_inline = false;  // Whether an inline send may have two segments.
};

struct Destination {
  void* address = nullptr;  // What the send ring's `address_of` gave for an address handle.
  uint32_t queue_pair = 0;
};

struct Posted {
  uint64_t last = 0;  // The last send that the device has.
  bool failed = false;
};

// Registered buffers, each for a routing header and a datagram.
struct ReceiveSlots {
  const std::byte* operator[](size_t slot) const { return first + slot * stride; }

  const std::byte* first = nullptr;
  size_t stride = 0;
  size_t count = 0;
  uint32_t bytes = 0;
};

}  // namespace fanfare::verbs
