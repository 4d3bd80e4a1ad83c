#include "transport/verbs/locked_memory.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <fstream>

namespace fanfare::verbs {
namespace {

bool has_ipc_lock() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return ::syscall(SYS_capget, &header, sets.data()) == 0 && (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
}

// The initial namespace maps every id. A capability held in another lifts no limit.
bool is_in_initial_user_namespace() {
  std::ifstream map{"/proc/self/uid_map"};
  uint64_t inside = 0;
  uint64_t outside = 0;
  uint64_t count = 0;
  return !(map >> inside >> outside >> count) || count == UINT32_MAX;
}

}  // namespace

std::optional<size_t> locked_memory_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  if (has_ipc_lock() && is_in_initial_user_namespace()) return {};
  return limit.rlim_cur;
}

}  // namespace fanfare::verbs
