// What a PeerAddress holds on a verbs rail: the queue pair's number, the LID (0 on RoCE) and the GID.
#pragma once

#include <cstring>

#include "transport/transport.h"
#include "transport/verbs/slab.h"

namespace fanfare::verbs {

// What the 40 bytes before a payload hold.
enum class HeaderFormat : uint8_t {
  kInfiniBand,  // A GRH, if the completion says so.
  kRoceV1,      // A GRH.
  kRoceV2,      // Junk, then an IPv4 header.
};

inline uint32_t queue_pair_of(const PeerAddress& peer) { return static_cast<uint32_t>(peer.words[0]); }
inline uint16_t lid_of(const PeerAddress& peer) { return static_cast<uint16_t>(peer.words[0] >> 32); }

// All zeros for an InfiniBand packet that came without a GRH.
inline Gid gid_of(const PeerAddress& peer) {
  Gid gid;
  std::memcpy(gid.data(), &peer.words[1], gid.size());
  return gid;
}

// By hand, because ibv_init_ah_from_wc fails for whatever arrived by multicast.
[[gnu::always_inline]] inline void read_sender(PeerAddress& peer, const std::byte* header, HeaderFormat format,
                                               uint32_t queue_pair, uint16_t lid, bool has_grh) {
  constexpr size_t kSourceGidOffset = 8;
  constexpr size_t kSourceIpv4Offset = 32;
  auto* gid = reinterpret_cast<std::byte*>(&peer.words[1]);
  peer.words[0] = queue_pair | (format == HeaderFormat::kInfiniBand ? uint64_t{lid} << 32 : 0);
  if (format == HeaderFormat::kRoceV2) {
    constexpr Gid kMapped = roce_mgid({});
    std::memcpy(gid, kMapped.data(), kMapped.size());
    std::memcpy(gid + 12, header + kSourceIpv4Offset, 4);
  } else if (has_grh) {
    std::memcpy(gid, header + kSourceGidOffset, sizeof(Gid));
  } else {
    std::memset(gid, 0, sizeof(Gid));
  }
}

}  // namespace fanfare::verbs
