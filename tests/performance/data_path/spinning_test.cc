// What the data path must not do while it spins. The verbs rail is the double, which makes no system call of its own.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>

#include "tests/performance/data_path/pair.h"

namespace {

thread_local uint64_t locks = 0;
thread_local uint64_t allocations = 0;
thread_local uint64_t system_calls = 0;

}  // namespace

// NOLINTBEGIN: these names are the C library's.
extern "C" void* __libc_malloc(size_t size);

extern "C" void* malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static const auto real = reinterpret_cast<int (*)(pthread_mutex_t*)>(::dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++locks;
  return real(mutex);
}
// NOLINTEND

namespace fanfare::testing {
namespace {

// From now on this thread's system calls are counted and not made, but for those that end a thread or a handler.
void trap_system_calls() {
  std::signal(SIGSYS, [](int) { ++system_calls; });
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const uint32_t allowed : {SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_madvise, SYS_exit}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP));
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

int64_t page_faults() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

class Spinning : public ::testing::TestWithParam<bool> {};

std::string path_name(const ::testing::TestParamInfo<bool>& shared) { return shared.param ? "SharedMemory" : "Verbs"; }
INSTANTIATE_TEST_SUITE_P(DataPath, Spinning, ::testing::Bool(), path_name);

TEST_P(Spinning, MakesNoSystemCallTakesNoLockAndAllocatesNothing) {
  Pair pair{GetParam()};
  ASSERT_EQ(pair.local_streams(), GetParam() ? 1U : 0U);
  ASSERT_TRUE(pair.exchange(1));  // Takes back what the last wait armed.
  bool carried = true;
  std::array<uint64_t, 3> spinning{};
  std::array<uint64_t, 3> on_purpose{};
  std::thread{[&] {
    trap_system_calls();
    locks = allocations = system_calls = 0;
    // Three laps of the log, in bursts and one by one.
    for (int round = 0; round < 3000; ++round) carried &= pair.exchange(100) && pair.exchange(1);
    spinning = {system_calls, locks, allocations};

    ::getppid();
    std::mutex mutex;
    const std::scoped_lock lock{mutex};
    const std::string text(100, 'x');
    on_purpose = {system_calls, locks, allocations};
  }}.join();
  EXPECT_TRUE(carried);
  EXPECT_EQ(spinning, (std::array<uint64_t, 3>{0, 0, 0}));
  EXPECT_EQ(on_purpose, (std::array<uint64_t, 3>{1, 1, 1}));
}

TEST_P(Spinning, TakesNoPageFaultInTheFirstTenThousandMessages) {
  Pair pair{GetParam()};
  bool carried = true;
  const int64_t before = page_faults();
  for (int round = 0; round < 100; ++round) carried &= pair.exchange(99) && pair.exchange(1);
  EXPECT_EQ(page_faults() - before, 0);
  EXPECT_TRUE(carried);
}

}  // namespace
}  // namespace fanfare::testing
