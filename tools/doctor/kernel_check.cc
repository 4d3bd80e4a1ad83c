#include "tools/doctor/kernel_check.h"

namespace fanfare::doctor {

KernelCheck::KernelCheck(RailUnderTest& rail)
    : rail_(rail), interface_(rail.transport ? diagnosis::kernel_interface_of(rail.transport->name()) : "") {
  if (!interface_.empty()) first_.emplace(interface_);
}

void KernelCheck::finish(const Config& config) {
  if (!first_) return;
  const diagnosis::KernelCounters last{interface_};
  const std::vector<diagnosis::KernelDrops> all = last.drops_since(*first_);
  for (const diagnosis::KernelDrops& drops : all) rail_.findings.push_back({Verdict::kWarning, drops.text});
  if (all.empty() && last.reverse_path_filter() != 0) {
    rail_.findings.push_back({Verdict::kOk, "rp_filter is " + std::to_string(last.reverse_path_filter()) + " on " +
                                                interface_ + ", and has dropped nothing meanwhile"});
  }
  const uint64_t each = last.memberships_per_socket();
  if (each != 0 && each <= config.groups) {
    rail_.findings.push_back({Verdict::kOk, "net.ipv4.igmp_max_memberships is " + std::to_string(each) +
                                                ", so a node that joins every group opens " +
                                                std::to_string(config.groups / each + 1) + " sockets"});
  }
}

}  // namespace fanfare::doctor
