#pragma once

#include <string>
#include <vector>

#include "transport/net/absent.h"
#include "transport/transport.h"

namespace fanfare::net {

// Turns a link's successive faults into kDown and kUp events. Control side only.
class LinkReporter {
 public:
  explicit LinkReporter(IfAbsent if_absent) : awaited_(if_absent == IfAbsent::kWait) {}

  void report(const std::string& fault, const std::string& name, std::vector<LinkEvent>& events) {
    if (fault.empty()) awaited_ = false;
    if (fault == last_fault_) return;
    if (fault.empty()) {
      events.push_back({LinkEvent::Kind::kUp, name + " is up"});
    } else {
      events.push_back({last_fault_.empty() || awaited_ ? LinkEvent::Kind::kDown : LinkEvent::Kind::kNote, fault});
    }
    last_fault_ = fault;
  }

  // The rail was opened without its device and has yet to come up. Each new fault is then a kDown, not a note, because
  // it may be a mistake that opening would otherwise have refused.
  bool awaited() const { return awaited_; }

 private:
  bool awaited_;
  std::string last_fault_;
};

}  // namespace fanfare::net
