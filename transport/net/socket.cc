#include "transport/net/socket.h"

#include <cerrno>
#include <system_error>

#include "transport/close_on_fork.h"

namespace fanfare::net {

std::string explain(int error) {
  const std::string text = std::generic_category().message(error);
  return error == EMFILE ? text + "; raise the limit with `ulimit -n`" : text;
}

void throw_system_error(std::string_view what) {
  const int error = errno;
  throw Error(std::string{what} + ": " + explain(error));
}

Descriptor open_udp_socket() {
  Descriptor opened{socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (!opened) throw_system_error("cannot open a UDP socket");
  close_on_fork(opened.get());
  return opened;
}

bool try_bind(const Descriptor& socket, Endpoint local) {
  const sockaddr_in name = local.name();
  return bind(socket.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0;
}

uint16_t bind_socket(const Descriptor& socket, Endpoint local) {
  sockaddr_in name{};
  socklen_t size = sizeof name;
  if (!try_bind(socket, local) || getsockname(socket.get(), reinterpret_cast<sockaddr*>(&name), &size) != 0) {
    const std::string cause = explain(errno);
    if (local.port == 0) throw Error("cannot bind a UDP port: " + cause + "; widen net.ipv4.ip_local_port_range");
    throw Error("cannot bind UDP port " + std::to_string(local.port) + ": " + cause +
                "; stop the program that holds it, or choose another udp_port on every host");
  }
  return Endpoint::of(name).port;
}

}  // namespace fanfare::net
