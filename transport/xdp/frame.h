// The Ethernet frame around a datagram: the same IPv4 and UDP headers that the kernel writes for the UDP transport.
#pragma once

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "transport/net/interface.h"
#include "transport/net/socket.h"
#include "transport/transport.h"

namespace fanfare::xdp {

inline constexpr size_t kIpOffset = sizeof(ether_header);
inline constexpr size_t kUdpOffset = kIpOffset + sizeof(iphdr);
inline constexpr size_t kDatagramOffset = kUdpOffset + sizeof(udphdr);

// A MAC address in the low six bytes, so that it fits an atomic. 0 is none.
using PackedMac = uint64_t;

inline PackedMac pack(const net::MacAddress& mac) {
  PackedMac packed = 0;
  std::memcpy(&packed, mac.data(), mac.size());
  return packed;
}

// 01:00:5e, then the group's low 23 bits.
inline PackedMac multicast_mac(uint32_t group) { return 0x5e'00'01 | uint64_t{htonl(group & 0x7f'ffff)} << 16; }

struct Envelope {
  PackedMac from_mac = 0;
  PackedMac to_mac = 0;
  net::Endpoint from;
  net::Endpoint to;
  uint8_t hop_limit = 0;
  uint8_t traffic_class = 0;
};

// The Internet checksum, which comes out the same in either byte order.
class Checksum {
 public:
  Checksum& add(uint64_t word) {
    sum_ += (word >> 32) + (word & 0xffff'ffff);
    return *this;
  }

  Checksum& add(Bytes bytes) {
    uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      add(word);
    }
    word = 0;
    for (size_t i = 0; i < bytes.size(); ++i) word |= std::to_integer<uint64_t>(bytes[i]) << (8 * i);
    return add(word);
  }

  uint16_t sum() const {
    uint64_t folded = sum_;
    while (folded > 0xffff) folded = (folded >> 16) + (folded & 0xffff);
    return static_cast<uint16_t>(folded);
  }
  uint16_t complement() const { return static_cast<uint16_t>(~sum()); }

  static Checksum of_pseudo_header(const iphdr& ip, const udphdr& udp) {
    return Checksum{}.add(ip.saddr).add(ip.daddr).add(htons(IPPROTO_UDP)).add(udp.len);
  }

 private:
  uint64_t sum_ = 0;
};

// Returns the frame's size.
inline size_t write_frame(std::byte* frame, const Envelope& envelope, const Outgoing& datagram) {
  std::byte* end = std::copy(datagram.header.begin(), datagram.header.end(), frame + kDatagramOffset);
  end = std::copy(datagram.payload.begin(), datagram.payload.end(), end);
  const auto size = static_cast<uint16_t>(end - frame);

  ether_header ethernet{.ether_type = htons(ETHERTYPE_IP)};
  std::memcpy(ethernet.ether_dhost, &envelope.to_mac, ETH_ALEN);
  std::memcpy(ethernet.ether_shost, &envelope.from_mac, ETH_ALEN);

  iphdr ip{.ihl = sizeof(iphdr) / 4,
           .version = 4,
           .tos = envelope.traffic_class,
           .tot_len = htons(static_cast<uint16_t>(size - kIpOffset)),
           .frag_off = htons(IP_DF),
           .ttl = envelope.hop_limit,
           .protocol = IPPROTO_UDP,
           .saddr = htonl(envelope.from.address),
           .daddr = htonl(envelope.to.address)};
  ip.check = Checksum{}.add(std::as_bytes(std::span{&ip, 1})).complement();

  udphdr udp{};
  udp.source = htons(envelope.from.port);
  udp.dest = htons(envelope.to.port);
  udp.len = htons(static_cast<uint16_t>(size - kUdpOffset));
  Checksum checksum = Checksum::of_pseudo_header(ip, udp).add(udp.source).add(udp.dest).add(udp.len);
  udp.check = checksum.add({frame + kDatagramOffset, end}).complement();
  if (udp.check == 0) udp.check = 0xffff;  // 0 would mean that there is none.

  std::memcpy(frame, &ethernet, sizeof ethernet);
  std::memcpy(frame + kIpOffset, &ip, sizeof ip);
  std::memcpy(frame + kUdpOffset, &udp, sizeof udp);
  return size;
}

// For a frame that the XDP program chose, which is IPv4 without options, and UDP. Empty if it is damaged.
inline std::optional<Incoming> read_frame(Bytes frame) {
  if (frame.size() < kDatagramOffset) return std::nullopt;
  iphdr ip;
  udphdr udp;
  std::memcpy(&ip, &frame[kIpOffset], sizeof ip);
  std::memcpy(&udp, &frame[kUdpOffset], sizeof udp);
  const size_t udp_size = ntohs(udp.len);
  if (udp_size < sizeof udp || udp_size > frame.size() - kUdpOffset) return std::nullopt;
  if (Checksum{}.add(frame.subspan(kIpOffset, sizeof ip)).complement() != 0) return std::nullopt;

  // A sender that left the checksum to its card has summed only the pseudo-header, and a virtual link delivers that.
  const Bytes segment = frame.subspan(kUdpOffset, udp_size);
  Checksum checksum = Checksum::of_pseudo_header(ip, udp);
  const bool unchecked = udp.check == 0 || udp.check == checksum.sum();
  if (!unchecked && checksum.add(segment).complement() != 0) return std::nullopt;
  return Incoming{segment.subspan(sizeof udp), net::Endpoint{ntohl(ip.saddr), ntohs(udp.source)}.peer()};
}

}  // namespace fanfare::xdp
