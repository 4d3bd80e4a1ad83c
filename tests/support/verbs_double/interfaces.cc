// The C library's view of the HCAs' network interfaces, beside the host's real ones.
#include <dlfcn.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netpacket/packet.h>

#include <cstring>

#include "tests/support/verbs_double/model.h"

namespace fanfare::fake {
namespace {

template <auto& Function>
auto real(const char* name) {
  return reinterpret_cast<decltype(&Function)>(dlsym(RTLD_NEXT, name));
}

struct Listed {
  std::string name;
  sockaddr_ll link{};
  sockaddr_in address{};
  sockaddr_in mask{};
  ifaddrs entry{};
};

struct Listing {
  ifaddrs* host = nullptr;
  std::list<Listed> added;
};

std::map<ifaddrs*, Listing> listings;  // By their first entry.

HcaState* hca_at(int interface_index) {
  if (world == nullptr || interface_index < kFirstInterfaceIndex) return nullptr;
  const auto number = static_cast<size_t>((interface_index - kFirstInterfaceIndex) % kIndicesPerVlan);
  return number < world->hcas.size() ? &world->hcas[number] : nullptr;
}

// As the kernel does, it lists an interface before its VLANs.
ifaddrs* prepend(Listing& listing, const HcaState& hca, ifaddrs* rest) {
  const unsigned flags = IFF_UP | (hca.up ? IFF_RUNNING : 0);
  for (auto address = hca.addresses.rbegin(); address != hca.addresses.rend(); ++address) {
    if (address->foreign) continue;
    Listed& listed = listing.added.emplace_back();
    listed = {.name = hca.interface(address->vlan),
              .address = {.sin_family = AF_INET, .sin_addr = {htonl(address->ipv4)}},
              .mask = {.sin_family = AF_INET, .sin_addr = {htonl(0xffff'ff00)}}};
    listed.entry = {rest, listed.name.data(), flags, reinterpret_cast<sockaddr*>(&listed.address),
                    reinterpret_cast<sockaddr*>(&listed.mask)};
    rest = &listed.entry;
  }
  std::vector<int> vlans{hca.options.vlans.rbegin(), hca.options.vlans.rend()};
  vlans.push_back(0);
  for (const int vlan : vlans) {
    Listed& listed = listing.added.emplace_back();
    listed = {.name = hca.interface(vlan), .link = {.sll_family = AF_PACKET, .sll_ifindex = hca.interface_index(vlan)}};
    listed.entry = {rest, listed.name.data(), flags, reinterpret_cast<sockaddr*>(&listed.link)};
    rest = &listed.entry;
  }
  return rest;
}

}  // namespace

extern "C" {

int getifaddrs(ifaddrs** first) noexcept {
  if (real<::getifaddrs>("getifaddrs")(first) != 0) return -1;
  const Lock lock;
  Listing listing{*first, {}};
  for (int index = kFirstInterfaceIndex; const HcaState* hca = hca_at(index); ++index) {
    if (hca->present && (hca->options.ipoib || !hca->infiniband())) {
      *first = prepend(listing, *hca, *first);
    }
  }
  listings[*first] = std::move(listing);
  return 0;
}

void freeifaddrs(ifaddrs* first) noexcept {
  const auto release = real<::freeifaddrs>("freeifaddrs");
  const Lock lock;
  if (const auto listing = listings.extract(first)) release(listing.mapped().host);
}

char* if_indextoname(unsigned index, char name[IF_NAMESIZE]) noexcept {
  if (index < kFirstInterfaceIndex) return real<::if_indextoname>("if_indextoname")(index, name);
  const Lock lock;
  const int vlan = (static_cast<int>(index) - kFirstInterfaceIndex) / kIndicesPerVlan;
  const std::string interface = hca_at(static_cast<int>(index))->interface(vlan);
  return static_cast<char*>(std::memcpy(name, interface.c_str(), interface.size() + 1));
}

// The switch snoops IGMP. Closing a socket is not seen, so its memberships stay.
int setsockopt(int socket, int level, int option, const void* value, socklen_t size) noexcept {
  if (level == IPPROTO_IP && (option == IP_ADD_MEMBERSHIP || option == IP_DROP_MEMBERSHIP) &&
      size == sizeof(ip_mreqn)) {
    const auto& request = *static_cast<const ip_mreqn*>(value);
    const uint32_t group = ntohl(request.imr_multiaddr.s_addr);
    const Lock lock;
    if (HcaState* hca = hca_at(request.imr_ifindex)) {
      if (option == IP_ADD_MEMBERSHIP) hca->igmp.insert(group);
      if (option == IP_DROP_MEMBERSHIP) hca->igmp.extract(group);
      return 0;
    }
  }
  return real<::setsockopt>("setsockopt")(socket, level, option, value, size);
}

}  // extern "C"
}  // namespace fanfare::fake
