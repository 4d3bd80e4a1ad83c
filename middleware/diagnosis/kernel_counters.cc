#include "middleware/diagnosis/kernel_counters.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "transport/descriptor.h"

namespace fanfare::diagnosis {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::array<std::string_view, kDropCauses> kCauseNames{"rp_filter", "socket_buffer", "udp_memory", "checksum",
                                                                "backlog",   "adapter_ring",  "bad_frames"};

constexpr size_t kLongestFile = 1 << 20;

// A stream would leave its descriptor open to a child that the program starts meanwhile.
std::string read_file(const std::filesystem::path& path) {
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string text;
  std::array<char, 4096> chunk{};
  while (file && text.size() < kLongestFile) {
    const ssize_t size = ::read(file.get(), chunk.data(), chunk.size());
    if (size <= 0) break;
    text.append(chunk.data(), size);
  }
  return text;
}

Words split(std::string_view text, char separator) {
  Words words;
  while (!text.empty()) {
    const size_t size = std::min(text.find(separator), text.size());
    if (size > 0) words.push_back(text.substr(0, size));
    text.remove_prefix(std::min(size + 1, text.size()));
  }
  return words;
}

uint64_t number_in(std::string_view word, int base = 10) {
  uint64_t value = 0;
  std::from_chars(word.data(), word.data() + word.size(), value, base);
  return value;
}

// In `snmp` and `netstat`, a line of names is followed by a line of values, and both start with their group.
uint64_t named_counter(std::string_view file, std::string_view group, std::string_view name) {
  const Words lines = split(file, '\n');
  for (size_t i = 0; i + 1 < lines.size(); ++i) {
    if (!lines[i].starts_with(group)) continue;
    const Words names = split(lines[i], ' ');
    const Words values = split(lines[i + 1], ' ');
    const size_t column = std::find(names.begin(), names.end(), name) - names.begin();
    return column < std::min(names.size(), values.size()) ? number_in(values[column]) : 0;
  }
  return 0;
}

// `softnet_stat` has a line for each CPU, whose second column counts the drops.
uint64_t backlog_drops(std::string_view file) {
  uint64_t sum = 0;
  for (const std::string_view line : split(file, '\n')) {
    if (const Words columns = split(line, ' '); columns.size() > 1) sum += number_in(columns[1], 16);
  }
  return sum;
}

}  // namespace

std::string kernel_interface_of(std::string_view rail_name) {
  return rail_name.starts_with("udp:") || rail_name.starts_with("xdp:") ? std::string{rail_name.substr(4)} : "";
}

KernelCounters::KernelCounters(std::string interface, const std::filesystem::path& root)
    : interface_(std::move(interface)) {
  const auto setting = [&](const std::string& name) { return number_in(read_file(root / "proc/sys/net" / name)); };
  const auto statistic = [&](const char* name) {
    return number_in(read_file(root / "sys/class/net" / interface_ / "statistics" / name));
  };
  reverse_path_filter_ =
      std::max(setting("ipv4/conf/all/rp_filter"), setting("ipv4/conf/" + interface_ + "/rp_filter"));
  memberships_per_socket_ = setting("ipv4/igmp_max_memberships");
  backlog_limit_ = setting("core/netdev_max_backlog");
  largest_socket_buffer_ = setting("core/rmem_max");

  // The thread's own view, since its network namespace may not be the main thread's.
  const std::filesystem::path net = root / "proc/thread-self/net";
  const std::string snmp = read_file(net / "snmp");
  const std::string netstat = read_file(net / "netstat");
  counts_ = {named_counter(netstat, "TcpExt:", "IPReversePathFilter"),
             named_counter(snmp, "Udp:", "RcvbufErrors"),
             named_counter(snmp, "Udp:", "MemErrors"),
             named_counter(snmp, "Udp:", "InCsumErrors") + named_counter(netstat, "IpExt:", "InCsumErrors"),
             backlog_drops(read_file(net / "softnet_stat")),
             statistic("rx_missed_errors") + statistic("rx_fifo_errors") + statistic("rx_over_errors"),
             statistic("rx_crc_errors") + statistic("rx_frame_errors") + statistic("rx_length_errors")};
}

std::vector<KernelDrops> KernelCounters::drops_since(const KernelCounters& earlier) const {
  std::vector<KernelDrops> all;
  for (size_t i = 0; i < kDropCauses; ++i) {
    const auto cause = static_cast<DropCause>(i);
    // With the filter off on this interface, the drops were on another.
    if (counts_[i] <= earlier.counts_[i] || (cause == DropCause::kReversePath && reverse_path_filter_ == 0)) continue;
    const uint64_t count = counts_[i] - earlier.counts_[i];
    all.push_back(
        {cause, kCauseNames[i],
         "this host dropped " + std::to_string(count) + (count == 1 ? " packet " : " packets ") + explain(cause)});
  }
  return all;
}

std::string KernelCounters::explain(DropCause cause) const {
  const auto now_at = [](uint64_t value) { return value != 0 ? ", now " + std::to_string(value) : ""; };
  switch (cause) {
    case DropCause::kReversePath:
      return "for want of a route back to the sender: rp_filter is " + std::to_string(reverse_path_filter_) + " on " +
             interface_ + ". Add a route to the other hosts through " + interface_ +
             ", or set net.ipv4.conf.all.rp_filter and net.ipv4.conf." + interface_ + ".rp_filter to 0";
    case DropCause::kSocketBuffer:
      return "at a full UDP socket buffer. Give the rail a `cpu` of its own, or raise `socket_buffer` and "
             "net.core.rmem_max" +
             now_at(largest_socket_buffer_);
    case DropCause::kUdpMemory:
      return "because its UDP sockets together have used up their memory. Raise net.ipv4.udp_mem";
    case DropCause::kChecksum:
      return "with a bad checksum. Check the cables, and try `ethtool -K " + interface_ +
             " rx off` here and `tx off` at the sender";
    case DropCause::kBacklog:
      return "at a CPU's full backlog queue. Raise net.core.netdev_max_backlog" + now_at(backlog_limit_) +
             ", or spread the interrupts over more CPUs";
    case DropCause::kAdapterRing:
      return "at the full receive ring of " + interface_ + ". Enlarge it with `ethtool -G " + interface_ + " rx N`";
    case DropCause::kBadFrames:
      return "on " + interface_ +
             " as damaged, or longer than its MTU. Check the cable, and give every host the same MTU";
  }
  return "";
}

}  // namespace fanfare::diagnosis
