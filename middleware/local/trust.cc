#include "middleware/local/trust.h"

#include <fanfare/error.h>
#include <grp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <fstream>
#include <vector>

namespace fanfare {
namespace {

gid_t find_group(const std::string& name) {
  gid_t number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error == std::errc{} && end == name.data() + name.size()) return number;
  std::vector<char> buffer(1 << 20);
  group entry{};
  group* found = nullptr;
  ::getgrnam_r(name.c_str(), &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) {
    throw ConfigError("shared_memory_group: this host has no group '" + name + "'. Create it, or give a numeric id");
  }
  return found->gr_gid;
}

// `kind` is "uid" or "gid". Nothing if the namespace maps every id, as the first one does.
std::optional<uint32_t> overflow_id(const std::string& kind) {
  uint64_t mapped = 0;
  std::ifstream map{"/proc/self/" + kind + "_map"};
  for (uint64_t inside = 0, outside = 0, count = 0; map >> inside >> outside >> count;) mapped += count;
  if (mapped == UINT32_MAX) return std::nullopt;
  uint32_t id = 65'534;  // The kernel's default.
  std::ifstream{"/proc/sys/kernel/overflow" + kind} >> id;
  return id;
}

}  // namespace

Trust::Trust(const std::string& group) : overflow_user_(overflow_id("uid")), overflow_group_(overflow_id("gid")) {
  if (!group.empty()) group_ = find_group(group);
}

std::optional<std::string> Trust::objection_to(const Descriptor& socket) const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return "its credentials are unknown";
  const uid_t own = ::geteuid();
  const bool identified = peer.uid != overflow_user_ || peer.pid == ::getpid();
  if ((identified && peer.uid == own) || is_in_group(socket, peer.gid)) return std::nullopt;

  const std::string user = std::to_string(peer.uid);
  std::string objection = identified
                              ? "it runs as user " + user + ", and this node as user " + std::to_string(own)
                              : "its user shows as " + user + ", as any does that this user namespace does not map";
  if (!group_) return objection;
  return objection + (group_ == overflow_group_
                          ? ", and group " + std::to_string(*group_) + " stands for any unmapped one"
                          : ", and it is not in group " + std::to_string(*group_));
}

bool Trust::is_in_group(const Descriptor& socket, gid_t primary) const {
  if (!group_ || group_ == overflow_group_) return false;
  if (primary == group_) return true;
  std::vector<gid_t> groups(NGROUPS_MAX);
  auto size = static_cast<socklen_t>(groups.size() * sizeof(gid_t));
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) return false;
  groups.resize(size / sizeof(gid_t));
  return std::find(groups.begin(), groups.end(), *group_) != groups.end();
}

}  // namespace fanfare
