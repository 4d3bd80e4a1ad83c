#include "transport/udp/host_resolver.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <thread>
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

Instant HostResolver::run(Instant now, std::vector<LinkEvent>& events) {
  Instant due = kEndOfTime;
  for (Host& host : hosts_) {
    if (!host.answer.valid() && now >= host.ask_at) ask(host, now, events);
    if (host.answer.valid() && host.answer.wait_for(0s) == std::future_status::ready)
      finish(host, host.answer.get(), now, events);
    const Instant look_at = now + std::clamp<Duration>((now - host.asked_at) / 2, 1ms, 100ms);
    due = std::min(due, host.answer.valid() ? look_at : host.ask_at);
  }
  return due;
}

HostResolver::Answer HostResolver::look_up(const std::string& name) {
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
  addrinfo* list = nullptr;
  Answer answer{.status = getaddrinfo(name.c_str(), nullptr, &hints, &list)};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner{list, freeaddrinfo};
  for (const addrinfo* one = list; one != nullptr; one = one->ai_next)
    answer.addresses.push_back(net::Endpoint::of(*reinterpret_cast<const sockaddr_in*>(one->ai_addr)).address);
  std::sort(answer.addresses.begin(), answer.addresses.end());
  answer.addresses.resize(std::min(answer.addresses.size(), kMostAddressesOfAName));
  return answer;
}

// A look-up cannot be stopped and may take seconds, so nothing waits for its thread. getaddrinfo_a's pool of threads
// would not survive a fork.
void HostResolver::ask(Host& host, Instant now, std::vector<LinkEvent>& events) try {
  host.asked_at = now;
  std::packaged_task<Answer(const std::string&)> task{look_up};
  std::future<Answer> answer = task.get_future();
  std::thread{std::move(task), host.name}.detach();
  host.answer = std::move(answer);
} catch (const std::system_error&) {
  finish(host, {.status = EAI_AGAIN}, now, events);
}

void HostResolver::finish(Host& host, const Answer& answer, Instant now, std::vector<LinkEvent>& events) {
  host.ask_at = now + (answer.status == 0 ? kLookUpGap : kLookUpGapAfterFailure);
  if (answer.status != 0) {
    if (std::exchange(host.failing, true)) return;
    return events.push_back(
        {LinkEvent::Kind::kWarning, "cannot look up the peer " + host.name + ": " + gai_strerror(answer.status) +
                                        ". Correct the name, or wait: it is tried every few seconds"});
  }
  if (std::exchange(host.addresses, answer.addresses) != answer.addresses) ++changes_;
  if (std::exchange(host.failing, false)) events.push_back({LinkEvent::Kind::kNote, "found the peer " + host.name});
}

std::vector<uint32_t> HostResolver::addresses() const {
  std::vector<uint32_t> all;
  for (const Host& host : hosts_) all.insert(all.end(), host.addresses.begin(), host.addresses.end());
  return all;
}

}  // namespace fanfare::udp
