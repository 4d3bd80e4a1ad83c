// The packet by which the nodes of a rail without multicast find each other and ask for groups. docs/wire-format.md
// gives it byte by byte.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "config/limits.h"
#include "transport/transport.h"

namespace fanfare::fanout {

// A bit for each Group::index: the directory's, the data groups, and one for `fanfare doctor`.
inline constexpr size_t kGroupIndices = limits::kGroupsWithPeers + 2;
using GroupBits = std::array<uint8_t, (kGroupIndices + 7) / 8>;

struct PeeringHeader {
  static constexpr std::array<uint8_t, 3> kSignature{0xfa, 1, 9};  // Wire version 1's magic, version and type.

  enum Flag : uint8_t { kWantsReply = 1, kLeaving = 2 };

  std::array<uint8_t, 3> signature = kSignature;
  uint8_t flags = 0;
  uint32_t domain = 0;
  uint64_t session = 0;    // Random for each run of the sender's rail.
  uint64_t addressee = 0;  // The address that it was sent to.
  uint64_t token = 0;      // Random for each addressee, which proves that it listens there by echoing it.
  uint64_t echo = 0;
  uint32_t version = 0;       // Of the sender's groups, whose bits follow. 0 in a packet that has none.
  uint32_t acknowledged = 0;  // The version that the sender holds of the addressee's.
};

struct PeeringPacket {
  static bool is_one(Bytes datagram) {
    return datagram.size() >= sizeof(PeeringHeader) &&
           std::memcmp(datagram.data(), PeeringHeader::kSignature.data(), PeeringHeader::kSignature.size()) == 0;
  }

  // Bits that a packet leaves out are zero.
  static PeeringPacket read(Bytes datagram) {
    PeeringPacket packet;
    std::memcpy(static_cast<void*>(&packet), datagram.data(), std::min(datagram.size(), sizeof header + sizeof groups));
    return packet;
  }

  Bytes bytes() const {
    size_t used = groups.size();
    while (used > 0 && groups[used - 1] == 0) --used;
    return std::as_bytes(std::span{this, 1}).first(sizeof header + used);
  }

  PeeringHeader header;
  GroupBits groups{};
};

static_assert(sizeof(PeeringHeader) == 48 && sizeof(PeeringPacket) <= limits::kMinPacketBytes);

inline bool has_bit(const GroupBits& bits, size_t index) { return (bits[index / 8] >> index % 8 & 1) != 0; }

}  // namespace fanfare::fanout
