// Turns a list of hosts into IPv4 addresses, and looks their names up again from time to time. It never waits, and a
// name that takes long delays no other. Control side only.
#pragma once

#include <netdb.h>

#include <memory>

#include "transport/transport.h"

namespace fanfare::udp {

class HostResolver {
 public:
  explicit HostResolver(const std::vector<std::string>& hosts);
  ~HostResolver();

  // Returns when to call again.
  Instant run(Instant now, std::vector<LinkEvent>& events);

  // In host order. A name keeps its last addresses while it cannot be looked up.
  std::vector<uint32_t> addresses() const;
  uint64_t changes() const { return changes_; }

 private:
  // The C library writes into it until the look-up is over.
  struct Request {
    std::string name;
    addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
    gaicb block{.ar_name = name.c_str(), .ar_request = &hints};
  };
  struct Host {
    std::string name;
    std::vector<uint32_t> addresses;
    std::unique_ptr<Request> request;
    Instant asked_at;
    Instant ask_at;  // Never, for an address.
    bool failing = false;
  };

  void finish(Host& host, int status, Instant now, std::vector<LinkEvent>& events);

  std::vector<Host> hosts_;
  uint64_t changes_ = 0;
};

}  // namespace fanfare::udp
