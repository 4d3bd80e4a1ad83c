#include "transport/udp/host_resolver.h"

#include <arpa/inet.h>

#include <algorithm>
#include <utility>

#include "transport/net/socket.h"

namespace fanfare::udp {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookUpGap = 30s;
constexpr Duration kLookUpGapAfterFailure = 2s;
constexpr size_t kMostAddressesOfAName = 16;

}  // namespace

HostResolver::HostResolver(const std::vector<std::string>& hosts) {
  for (const std::string& name : hosts) {
    Host& host = hosts_.emplace_back(Host{.name = name});
    if (in_addr address{}; inet_pton(AF_INET, name.c_str(), &address) == 1) {
      host.addresses = {ntohl(address.s_addr)};
      host.ask_at = kEndOfTime;
    }
  }
}

// A look-up that is under way cannot be stopped, and may take seconds, so its request is left to it.
HostResolver::~HostResolver() {
  for (Host& host : hosts_) {
    if (!host.request) continue;
    if (gai_error(&host.request->block) == EAI_INPROGRESS) {
      std::ignore = host.request.release();
    } else {
      freeaddrinfo(host.request->block.ar_result);
    }
  }
}

Instant HostResolver::run(Instant now, std::vector<LinkEvent>& events) {
  Instant due = kEndOfTime;
  for (Host& host : hosts_) {
    if (!host.request && now >= host.ask_at) {
      host.request.reset(new Request{.name = host.name});
      host.asked_at = now;
      gaicb* block = &host.request->block;
      if (const int status = getaddrinfo_a(GAI_NOWAIT, &block, 1, nullptr); status != 0)
        finish(host, status, now, events);
    }
    if (host.request) {
      if (const int status = gai_error(&host.request->block); status != EAI_INPROGRESS)
        finish(host, status, now, events);
    }
    const Instant look_at = now + std::clamp<Duration>((now - host.asked_at) / 2, 1ms, 100ms);
    due = std::min(due, host.request ? look_at : host.ask_at);
  }
  return due;
}

void HostResolver::finish(Host& host, int status, Instant now, std::vector<LinkEvent>& events) {
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> found{host.request->block.ar_result, freeaddrinfo};
  host.request.reset();
  host.ask_at = now + (status == 0 ? kLookUpGap : kLookUpGapAfterFailure);
  if (status != 0) {
    if (std::exchange(host.failing, true)) return;
    return events.push_back(
        {LinkEvent::Kind::kWarning, "cannot look up the peer " + host.name + ": " + gai_strerror(status) +
                                        ". Correct the name, or wait: it is tried every few seconds"});
  }
  std::vector<uint32_t> addresses;
  for (const addrinfo* one = found.get(); one != nullptr; one = one->ai_next)
    addresses.push_back(net::Endpoint::of(*reinterpret_cast<const sockaddr_in*>(one->ai_addr)).address);
  std::sort(addresses.begin(), addresses.end());
  addresses.resize(std::min(addresses.size(), kMostAddressesOfAName));
  if (std::exchange(host.addresses, addresses) != addresses) ++changes_;
  if (std::exchange(host.failing, false)) events.push_back({LinkEvent::Kind::kNote, "found the peer " + host.name});
}

std::vector<uint32_t> HostResolver::addresses() const {
  std::vector<uint32_t> all;
  for (const Host& host : hosts_) all.insert(all.end(), host.addresses.begin(), host.addresses.end());
  return all;
}

}  // namespace fanfare::udp
