// What the host's kernel has dropped on arrival, from its own counters and settings. The counters cover every program
// in the network namespace, or on the host, so a rise may be of another's packets.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace fanfare::diagnosis {

enum class DropCause { kReversePath, kSocketBuffer, kUdpMemory, kChecksum, kBacklog, kAdapterRing, kBadFrames };
inline constexpr size_t kDropCauses = 7;

struct KernelDrops {
  DropCause cause{};
  std::string_view name;  // One word.
  std::string text;       // How many were dropped, why, and the cure.
};

// The interface of a rail that is named "udp:eth0" or "xdp:eth0". Any other's packets bypass the kernel, and it has
// none.
std::string kernel_interface_of(std::string_view rail_name);

class KernelCounters {
 public:
  // Reads them under `root`, where /proc and /sys are. One that cannot be read stays 0.
  explicit KernelCounters(std::string interface, const std::filesystem::path& root = "/");

  // The `rp_filter` that applies to the interface: 0 for off, 1 for strict, or 2 for loose.
  uint64_t reverse_path_filter() const { return reverse_path_filter_; }
  uint64_t memberships_per_socket() const { return memberships_per_socket_; }

  std::vector<KernelDrops> drops_since(const KernelCounters& earlier) const;

 private:
  std::string explain(DropCause cause) const;

  std::string interface_;
  uint64_t reverse_path_filter_ = 0;
  uint64_t memberships_per_socket_ = 0;
  uint64_t backlog_limit_ = 0;
  uint64_t largest_socket_buffer_ = 0;
  std::array<uint64_t, kDropCauses> counts_{};
};

}  // namespace fanfare::diagnosis
