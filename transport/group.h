#pragma once

#include <array>
#include <cstdint>

namespace fanfare {

// A multicast group, with what each kind of link needs to address it.
struct Group {
  uint32_t index = 0;        // 0 for the directory, otherwise 1 + the bucket. Dense, so it can index a table.
  uint32_t ipv4 = 0;         // For UDP and RoCE, in host order.
  uint32_t domain_hash = 0;  // For InfiniBand, with `index`.

  friend bool operator==(const Group&, const Group&) = default;
};

using Gid = std::array<uint8_t, 16>;

// The MGID that the kernel derives from an IPv6 join under RDMA_PS_UDP: its own prefix and the P_Key, then Fanfare's
// tag, the domain and the group.
constexpr Gid infiniband_mgid(const Group& group, uint16_t pkey = 0xffff, uint8_t scope = 2) {
  Gid mgid{0xff, static_cast<uint8_t>(0x10 | scope), 0x60, 0x01};
  mgid[4] = static_cast<uint8_t>(pkey >> 8);
  mgid[5] = static_cast<uint8_t>(pkey);
  mgid[6] = 0xfa;
  mgid[7] = 0x4e;
  for (int i = 0; i < 4; ++i) {
    mgid[8 + i] = static_cast<uint8_t>(group.domain_hash >> (24 - 8 * i));
    mgid[12 + i] = static_cast<uint8_t>(group.index >> (24 - 8 * i));
  }
  return mgid;
}

// RoCE v2 uses the IPv4-mapped address.
constexpr Gid roce_mgid(const Group& group) {
  Gid mgid{};
  mgid[10] = mgid[11] = 0xff;
  for (int i = 0; i < 4; ++i) mgid[12 + i] = static_cast<uint8_t>(group.ipv4 >> (24 - 8 * i));
  return mgid;
}

}  // namespace fanfare
