#include "middleware/metrics/listener.h"

#include <fanfare/error.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "config/units.h"

namespace fanfare {
namespace {

[[noreturn]] void fail(const std::string& setting, const std::string& complaint) {
  throw Error{"metrics.listen: cannot serve on " + setting + ": " + complaint};
}

// Returns no socket if the port is in use.
Descriptor try_port(const std::string& setting, const std::string& host, uint32_t port) {
  const std::string bare = host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(bare.c_str(), std::to_string(port).c_str(), &hints, &found); error != 0) {
    fail(setting, std::string{::gai_strerror(error)} + "; use one of this host's addresses, or 0.0.0.0");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address{found, ::freeaddrinfo};

  Descriptor socket{::socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const int on = 1;  // A restarted process gets its port back at once.
  if (socket && ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
      ::bind(socket.get(), address->ai_addr, address->ai_addrlen) == 0 && ::listen(socket.get(), SOMAXCONN) == 0) {
    return socket;
  }
  if (errno == EADDRINUSE) return {};
  if (errno == EMFILE) fail(setting, "out of file descriptors; raise `ulimit -n`");
  fail(setting, std::generic_category().message(errno) +
                    "; use one of this host's addresses, or 0.0.0.0, and a port above 1023");
}

std::string port_of(const Descriptor& socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXSERV> port{};
  ::getsockname(socket.get(), address, &size);
  ::getnameinfo(address, size, nullptr, 0, port.data(), port.size(), NI_NUMERICSERV);
  return port.data();
}

}  // namespace

Listener listen_on(const std::string& setting) {
  const auto [host, ports] = parse_listen_address(setting);
  for (uint32_t port = ports.first; port <= ports.last; ++port) {
    if (Descriptor socket = try_port(setting, host, port)) {
      std::string address = host + ":" + port_of(socket);
      return {std::move(socket), std::move(address)};
    }
  }
  if (ports.first != ports.last) fail(setting, "every port in the range is in use; widen it");
  fail(setting, "the port is in use; choose another, or let processes share a range such as " + host + ":9464-9479");
}

}  // namespace fanfare
