#include "transport/xdp/child_interfaces.h"

#include <net/if.h>
#include <netpacket/packet.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>

#include "transport/close_on_fork.h"
#include "transport/xdp/frame.h"
#include "transport/xdp/local_members.h"
#include "transport/xdp/preflight.h"

namespace fanfare::xdp {
namespace {

constexpr uint32_t kAllHosts = 0xe000'0001;

std::string in_hexadecimal(PackedMac mac) {
  std::string text;
  for (int byte = 0; byte < ETH_ALEN; ++byte, mac >>= 8) {
    for (const int shift : {4, 0}) text += "0123456789abcdef"[(mac >> shift) & 0xf];
  }
  return text;
}

// A locally administered group address. The socket's inode number keeps it apart from any other rail's on the host.
PackedMac unique_group_address(const Descriptor& socket) {
  struct stat status {};
  fstat(socket.get(), &status);
  return 0xfa'03 | (PackedMac{status.st_ino} & 0xffff'ffff) << 16;
}

// Recent kernels hand a new entry to the lower devices in the background, but finish that before they answer
// SIOCDELMULTI. The request itself fails, because it removes only what SIOCADDMULTI has added.
void settle_multicast_filter(const Descriptor& socket, const net::Interface& interface, PackedMac entry) {
  ifreq request{};
  interface.name.copy(request.ifr_name, IFNAMSIZ - 1);
  std::memcpy(request.ifr_hwaddr.sa_data, &entry, ETH_ALEN);
  ioctl(socket.get(), SIOCDELMULTI, &request);
}

// The references to each entry of the interface's multicast filter.
std::map<std::string, int> read_multicast_filter(int interface_index) {
  std::map<std::string, int> filter;
  std::ifstream table{"/proc/thread-self/net/dev_mcast"};
  table.imbue(std::locale::classic());
  int index = 0;
  int references = 0;
  int global = 0;
  for (std::string name, address; table >> index >> name >> references >> global >> address;) {
    if (index == interface_index) filter[address] = references;
  }
  return filter;
}

// With a protocol of 0 the socket receives nothing.
Descriptor open_packet_socket() {
  Descriptor packet_socket{socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  if (packet_socket) return packet_socket;
  const int error = errno;
  const std::string what = "cannot open a packet socket, with which XDP watches for VLANs";
  if (error != EAFNOSUPPORT) throw refusal(what, error);
  throw Error(what + ": " + net::explain(error) + "; add AF_PACKET to the service's RestrictAddressFamilies, use a " +
              "kernel built with CONFIG_PACKET, or use `transport: udp`");
}

}  // namespace

void ChildInterfaces::rehearse() { open_packet_socket(); }

ChildInterfaces::ChildInterfaces(const net::Interface& parent)
    : parent_index_(parent.index), socket_(open_packet_socket()) {
  close_on_fork(socket_.get());
  const PackedMac address = unique_group_address(socket_);
  lone_entry_ = in_hexadecimal(address);
  packet_mreq request{.mr_ifindex = parent.index, .mr_type = PACKET_MR_MULTICAST, .mr_alen = ETH_ALEN};
  std::memcpy(request.mr_address, &address, ETH_ALEN);
  net::set_option(socket_, SOL_PACKET, PACKET_ADD_MEMBERSHIP, request, "cannot watch for VLANs on " + parent.name);
  settle_multicast_filter(socket_, parent, address);
}

bool ChildInterfaces::any() const {
  std::map<std::string, int> filter = read_multicast_filter(parent_index_);
  const int held_by_lower_devices = std::max(filter[lone_entry_], 1) - 1;
  // 32 groups share each MAC address, and the parent holds a reference for each of them that it has joined.
  const std::map<uint32_t, int> groups = count_local_members(parent_index_);
  const auto held_by_parent = std::count_if(groups.begin(), groups.end(), [](const auto& group) {
    return multicast_mac(group.first) == multicast_mac(kAllHosts);
  });
  return filter[in_hexadecimal(multicast_mac(kAllHosts))] > held_by_parent + held_by_lower_devices;
}

}  // namespace fanfare::xdp
