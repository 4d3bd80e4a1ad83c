#include "tools/doctor/arp_check.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <fstream>
#include <memory>
#include <set>

namespace fanfare::doctor {
namespace {

uint32_t host_order(const sockaddr* address) {
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr);
}

// The interfaces that are up, speak ARP and have a subnet that holds the address.
std::set<std::string> interfaces_around(uint32_t address) {
  std::set<std::string> names;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return names;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner{first, freeifaddrs};
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET || entry->ifa_netmask == nullptr) continue;
    if ((entry->ifa_flags & (IFF_UP | IFF_LOOPBACK | IFF_NOARP)) != IFF_UP) continue;
    if (((host_order(entry->ifa_addr) ^ address) & host_order(entry->ifa_netmask)) != 0) continue;
    const std::string label = entry->ifa_name;
    names.insert(label.substr(0, label.find(':')));
  }
  return names;
}

// The kernel takes the greater of the interface's value and that for all.
int arp_setting(const std::filesystem::path& procfs, const std::string& interface, const char* name) {
  int greatest = 0;
  for (const std::string& scope : {std::string{"all"}, interface}) {
    int value = 0;
    std::ifstream{procfs / "sys/net/ipv4/conf" / scope / name} >> value;
    greatest = std::max(greatest, value);
  }
  return greatest;
}

// With `arp_filter` the site's own routing rules decide, and are trusted.
bool answers_for_others(const std::filesystem::path& procfs, const std::string& interface) {
  const int ignore = arp_setting(procfs, interface, "arp_ignore");
  return ignore != 1 && ignore != 2 && ignore != 8 && arp_setting(procfs, interface, "arp_filter") == 0;
}

}  // namespace

void check_arp(const net::Interface& interface, const std::filesystem::path& procfs, Findings& findings) {
  if (interface.loopback || interface.address == 0) return;
  for (const std::string& other : interfaces_around(interface.address)) {
    if (other == interface.name || !answers_for_others(procfs, other)) continue;
    findings.push_back({Verdict::kWarning,
                        other + " is in the subnet of " + interface.name +
                            " and answers ARP for its address, so NAKs and repairs can reach the wrong port. Give each "
                            "its own subnet, or run `sysctl -w net.ipv4.conf.all.arp_ignore=1 "
                            "net.ipv4.conf.all.arp_announce=2`"});
  }
}

}  // namespace fanfare::doctor
