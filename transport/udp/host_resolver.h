// Turns a list of hosts into IPv4 addresses, and looks their names up again from time to time. It never waits, and a
// name that takes long delays no other. Control side only.
#pragma once

#include <future>

#include "transport/transport.h"

namespace fanfare::udp {

class HostResolver {
 public:
  explicit HostResolver(const std::vector<std::string>& hosts);

  // Returns when to call again.
  Instant run(Instant now, std::vector<LinkEvent>& events);

  // In host order. A name keeps its last addresses while it cannot be looked up.
  std::vector<uint32_t> addresses() const;
  uint64_t changes() const { return changes_; }

 private:
  struct Answer {
    int status = 0;  // As from getaddrinfo.
    std::vector<uint32_t> addresses;
  };
  struct Host {
    std::string name;
    std::vector<uint32_t> addresses;
    std::future<Answer> answer;  // Valid while a look-up is under way.
    Instant asked_at;
    Instant ask_at;  // Never, for an address.
    bool failing = false;
  };

  static Answer look_up(const std::string& name);
  void ask(Host& host, Instant now, std::vector<LinkEvent>& events);
  void finish(Host& host, const Answer& answer, Instant now, std::vector<LinkEvent>& events);

  std::vector<Host> hosts_;
  uint64_t changes_ = 0;
};

}  // namespace fanfare::udp
