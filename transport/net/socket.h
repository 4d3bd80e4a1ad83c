// Small steps that every user of IPv4 sockets takes. Those that can fail throw Error, and are for set-up.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "transport/descriptor.h"
#include "transport/transport.h"

namespace fanfare::net {

inline constexpr uint32_t kIpAndUdpHeaderBytes = 28;

// The system's words for an errno value, and the cure if it means the same wherever it comes from.
std::string explain(int error);

// Throws "`what`: " and the explanation of errno.
[[noreturn]] void throw_system_error(std::string_view what);

// Non-blocking.
Descriptor open_udp_socket();

template <typename Value>
void set_option(const Descriptor& socket, int level, int option, const Value& value, std::string_view what) {
  if (setsockopt(socket.get(), level, option, &value, sizeof value) != 0) throw_system_error(what);
}

// Appends to the message's control buffer, which must have room.
template <typename Value>
void add_control_message(msghdr& message, int level, int type, const Value& value) {
  std::byte* const end = static_cast<std::byte*>(message.msg_control) + message.msg_controllen;
  const cmsghdr header{.cmsg_len = CMSG_LEN(sizeof value), .cmsg_level = level, .cmsg_type = type};
  std::memcpy(end, &header, sizeof header);
  std::memcpy(end + CMSG_LEN(0), &value, sizeof value);
  message.msg_controllen += CMSG_SPACE(sizeof value);
}

// An IPv4 address and port, in host order.
struct Endpoint {
  uint32_t address = 0;
  uint16_t port = 0;

  static Endpoint of(const sockaddr_in& name) { return {ntohl(name.sin_addr.s_addr), ntohs(name.sin_port)}; }
  static Endpoint of(const PeerAddress& peer) {
    return {static_cast<uint32_t>(peer.words[0]), static_cast<uint16_t>(peer.words[0] >> 32)};
  }

  sockaddr_in name() const { return {AF_INET, htons(port), {htonl(address)}, {}}; }
  PeerAddress peer() const { return {{uint64_t{port} << 32 | address, 0, 0}}; }
};

// Returns false, with errno set, on failure. The socket can then be bound to another.
bool try_bind(const Descriptor& socket, Endpoint local);

// Returns the port, which the kernel chooses if it is 0.
uint16_t bind_socket(const Descriptor& socket, Endpoint local);

}  // namespace fanfare::net
