#include "tools/qualify/hardware.h"

#include <fanfare/devices.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "transport/net/interface.h"
#include "transport/net/socket.h"

namespace fanfare::qualify {
namespace {

namespace fs = std::filesystem;

std::string version_in(const std::string& text) { return text.substr(0, text.find_first_not_of("0123456789.")); }

std::string first_word(const fs::path& file) {
  std::string word;
  std::ifstream{file} >> word;
  return word;
}

// What follows `marker` on the first line that has it.
std::string text_after(const fs::path& file, const std::string& marker) {
  std::ifstream lines{file};
  for (std::string line; std::getline(lines, line);) {
    if (const size_t at = line.find(marker); at != std::string::npos) return line.substr(at + marker.size());
  }
  return {};
}

// The library's file is called libibverbs.so.1, then its own minor version, then rdma-core's release.
std::string rdma_core_release() {
  const std::string version = version_in(text_after("/proc/self/maps", "/libibverbs.so.1."));
  return version.substr(version.find('.') + 1);
}

std::string pci_id(const fs::path& device) {
  const std::string vendor = first_word(device / "vendor");
  const std::string model = first_word(device / "device");
  return vendor.starts_with("0x") && model.starts_with("0x") ? vendor.substr(2) + ":" + model.substr(2) : "";
}

AdapterFacts hca_facts(const DevicePort& port) {
  const fs::path sysfs = fs::path{"/sys/class/infiniband"} / port.device;
  std::error_code unknown;
  const bool soft_roce = fs::exists(sysfs / "parent", unknown);  // It has no device of its own.
  return {.driver = soft_roce ? "rdma_rxe" : fs::read_symlink(sysfs / "device/driver", unknown).filename().string(),
          .pci_id = pci_id(sysfs / "device"),
          .firmware = version_in(first_word(sysfs / "fw_ver")),
          .infiniband = port.link_layer == LinkLayer::kInfiniBand,
          .rate_gbps = port.rate_gbps,
          .mtu = port.mtu};
}

AdapterFacts card_facts(const net::Interface& interface) {
  ethtool_drvinfo card{.cmd = ETHTOOL_GDRVINFO};
  ifreq request{};
  interface.name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = reinterpret_cast<char*>(&card);
  ioctl(net::open_udp_socket().get(), SIOCETHTOOL, &request);  // Loopback refuses, and leaves the texts empty.

  const fs::path sysfs = fs::path{"/sys/class/net"} / interface.name;
  int megabits = 0;
  std::ifstream{sysfs / "speed"} >> megabits;
  return {.driver = card.driver,
          .pci_id = pci_id(sysfs / "device"),
          .firmware = version_in(card.fw_version),
          .infiniband = !interface.ethernet && fs::exists(sysfs / "pkey"),
          .rate_gbps = std::max(megabits, 0) / 1000.0,
          .mtu = interface.mtu};
}

}  // namespace

HostFacts host_facts() {
  utsname system{};
  uname(&system);
  return {.kernel = version_in(system.release),
          .rdma_core = rdma_core_release(),
          .architecture = system.machine,
          .processor = text_after("/proc/cpuinfo", "model name\t: "),
          .cpus = std::thread::hardware_concurrency()};
}

AdapterFacts adapter_facts(const RailConfig& rail, const std::string& name) {
  if (rail.transport != TransportKind::kVerbs) return card_facts(net::require_interface(rail));
  for (const DevicePort& port : devices()) {
    if (name == "verbs:" + port.device + "/" + std::to_string(port.port)) return hca_facts(port);
  }
  return {};
}

}  // namespace fanfare::qualify
