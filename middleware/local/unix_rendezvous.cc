#include "middleware/local/unix_rendezvous.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <set>

#include "middleware/local/folder.h"
#include "middleware/local/unix_socket.h"
#include "middleware/sync/system_error.h"
#include "middleware/topic/topic_map.h"
#include "transport/close_on_fork.h"

namespace fanfare {
namespace {

constexpr int kSocketType = SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC;

std::string hex(uint64_t value) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr};
}

std::optional<uint64_t> parse_hex(std::string_view text) {
  uint64_t value = 0;
  const auto result = std::from_chars(text.begin(), text.end(), value, 16);
  return result.ec == std::errc{} && result.ptr == text.end() ? std::optional{value} : std::nullopt;
}

// Calls bind or connect. A path that starts with a zero byte is abstract.
template <typename Call>
bool at_path(Call call, const Descriptor& socket, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0;
}

}  // namespace

UnixRendezvous::UnixRendezvous(const Config& config, uint32_t domain, uint64_t node)
    : directory_(config.shared_memory_directory),
      prefix_("fanfare-" + hex(domain) + "-"),
      node_(node),
      trust_(config.shared_memory_group),
      poller_(::epoll_create1(EPOLL_CLOEXEC)),
      listener_(::socket(AF_UNIX, kSocketType, 0)) {
  if (!poller_ || !listener_) throw_resource_error("make a Unix socket");
  close_on_fork(listener_.get());
  if (path_of(UINT64_MAX).size() + 1 >= sizeof(sockaddr_un::sun_path)) {
    throw ConfigError("shared_memory_directory: '" + directory_ +
                      "' is too long for a socket's path. Use at most 70 bytes");
  }

  // A socket file gets its name only once it is listening, or a peer would take it for a dead node's and remove it.
  const std::string draft = directory_.empty() ? path_ : path_ + "~";
  bool listening = at_path(::bind, listener_, draft) && ::listen(listener_.get(), SOMAXCONN) == 0;
  if (listening && !directory_.empty()) {
    listening =
        ::chmod(draft.c_str(), trust_.has_group() ? 0666 : 0600) == 0 && ::rename(draft.c_str(), path_.c_str()) == 0;
  }
  if (!listening) {
    throw Error("cannot listen for subscribers on this host: " + std::generic_category().message(errno) +
                (directory_.empty()
                     ? ". Set `shared_memory: false` to do without"
                     : ". Check that shared_memory_directory, '" + directory_ + "', exists and is writable"));
  }
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {}};
  ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, listener_.get(), &event);
}

UnixRendezvous::~UnixRendezvous() {
  ::shutdown(listener_.get(), SHUT_RDWR);  // A forked child may hold it too.
  if (!directory_.empty()) ::unlink(path_.c_str());
}

std::string UnixRendezvous::path_of(uint64_t node) const {
  return directory_ + (directory_.empty() ? '\0' : '/') + prefix_ + hex(node);
}

bool UnixRendezvous::take_activity() {
  std::array<epoll_event, 256> events{};
  return ::epoll_wait(poller_.get(), events.data(), events.size(), 0) > 0;
}

std::unique_ptr<LocalSocket> UnixRendezvous::accept() {
  while (Descriptor socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}) {
    if (std::unique_ptr<LocalSocket> trusted = if_trusted(std::move(socket), 0)) return trusted;
  }
  return nullptr;
}

std::unique_ptr<LocalSocket> UnixRendezvous::connect(uint64_t node) {
  Descriptor socket{::socket(AF_UNIX, kSocketType, 0)};
  const std::string path = path_of(node);
  const bool connected = socket && at_path(::connect, socket, path);
  if (!connected && errno != ECONNREFUSED) {
    if (errno == EACCES) refuse_forbidden(node);
    return nullptr;
  }
  if (connected && !PeerProcess{socket}.has_ended()) return if_trusted(std::move(socket), node);
  if (!directory_.empty()) ::unlink(path.c_str());  // A killed node's.
  return nullptr;
}

// A hash of the kernel's boot id, and of the network namespace or the directory.
uint64_t UnixRendezvous::scope() const {
  std::string boot;
  struct stat place {};
  const char* path = directory_.empty() ? "/proc/thread-self/ns/net" : directory_.c_str();
  if (!(std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot) || ::stat(path, &place) != 0) return 0;
  return hash_name(boot + ' ' + hex(place.st_dev) + ' ' + hex(place.st_ino));
}

bool UnixRendezvous::has_exited(uint64_t node) {
  const Descriptor socket{::socket(AF_UNIX, kSocketType, 0)};
  if (!socket) return false;
  if (at_path(::connect, socket, path_of(node))) return PeerProcess{socket}.has_ended();
  return errno == ECONNREFUSED || errno == ENOENT;
}

// The peer may trust this node, and would then take the hang-up for a death unless it is told.
std::unique_ptr<LocalSocket> UnixRendezvous::if_trusted(Descriptor socket, uint64_t node) {
  std::optional<std::string> objection = trust_.objection_to(socket);
  auto connected = std::make_unique<UnixSocket>(std::move(socket), poller_.get());
  if (!objection) return connected;
  connected->send({{.kind = LocalMessage::Kind::kDistrust, .node = node_}, {}});
  add_refusal(node, std::move(*objection));
  return nullptr;
}

void UnixRendezvous::refuse_forbidden(uint64_t node) {
  struct stat file {};
  if (::stat(path_of(node).c_str(), &file) != 0) return add_refusal(node, "permission to connect to it is denied");
  add_refusal(node, "its socket file, " + prefix_ + hex(node) + ", belongs to user " + std::to_string(file.st_uid) +
                        ", and this node's user, " + std::to_string(::geteuid()) + ", has no permission for it");
}

std::vector<std::string> UnixRendezvous::socket_names() const {
  std::vector<std::string> names;
  if (directory_.empty()) {
    // A line ends with the socket's address, in which `@` stands for the zero byte of an abstract one.
    std::ifstream table{"/proc/thread-self/net/unix"};
    for (std::string line; std::getline(table, line);) {
      if (const size_t at = line.rfind(" @"); at != std::string::npos) names.push_back(line.substr(at + 2));
    }
    return names;
  }
  return list_folder(directory_);
}

std::vector<uint64_t> UnixRendezvous::listed() const {
  std::set<uint64_t> nodes;  // Each connection that a listener has accepted repeats its address.
  for (const std::string_view name : socket_names()) {
    if (!name.starts_with(prefix_)) continue;
    if (const auto node = parse_hex(name.substr(prefix_.size()))) nodes.insert(*node);
  }
  return {nodes.begin(), nodes.end()};
}

}  // namespace fanfare
