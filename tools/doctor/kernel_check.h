// What the host's kernel drops on one rail while the doctor runs, and the settings that bear on that.
#pragma once

#include <fanfare/config.h>

#include <optional>

#include "middleware/diagnosis/kernel_counters.h"
#include "tools/doctor/peer_check.h"

namespace fanfare::doctor {

class KernelCheck {
 public:
  // Takes the first reading, and keeps the reference.
  explicit KernelCheck(RailUnderTest& rail);

  // Adds to the rail's findings. The drops may be of another program's packets, so they are only warnings.
  void finish(const Config& config);

 private:
  RailUnderTest& rail_;
  std::string interface_;
  std::optional<diagnosis::KernelCounters> first_;
};

}  // namespace fanfare::doctor
