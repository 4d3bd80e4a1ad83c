// States what the host's kernel drops on one rail. The kernel counts other programs' packets too, so a cause is named
// only while the node itself misses something that it would explain.
#pragma once

#include <optional>

#include "middleware/diagnosis/kernel_counters.h"
#include "middleware/diagnosis/problems.h"

namespace fanfare::diagnosis {

class KernelMonitor {
 public:
  // Since the last call.
  struct Symptoms {
    bool socket_drops = false;  // The rail's own sockets have dropped packets.
    bool gaps = false;
    bool unheard = false;  // A subscription has had no message, a stream has no subscriber, or a path is blocked.
  };

  KernelMonitor(size_t rail, std::string interface, Problems& problems, std::filesystem::path root = "/")
      : rail_(rail), interface_(std::move(interface)), root_(std::move(root)), problems_(problems) {}

  // Call about once a second. With no symptom it seldom reads anything.
  void check(const Symptoms& symptoms, Instant now);

 private:
  size_t rail_;
  std::string interface_;
  std::filesystem::path root_;
  Problems& problems_;
  std::optional<KernelCounters> last_;
  Instant read_at_;
  bool was_filtering_ = false;  // The reverse-path filter dropped something before the last reading.
};

}  // namespace fanfare::diagnosis
