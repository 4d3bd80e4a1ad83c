#include "middleware/ring/memory.h"

#include <fanfare/error.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>
#include <thread>

namespace fanfare {
namespace {

constexpr uint64_t kBytes = 4 << 20;

// Runs `body` on a thread for which both MADV_POPULATE advices fail, as with EINVAL they do before Linux 5.14.
template <typename Body>
void where_populating_fails(uint32_t error, Body&& body) {
  std::thread{[&] {
    auto code = std::to_array<sock_filter>({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 4),
                                            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                                            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MADV_POPULATE_READ, 1, 0),
                                            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MADV_POPULATE_WRITE, 0, 1),
                                            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                                            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
    const sock_fprog filter{code.size(), code.data()};
    ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    body();
  }}.join();
}

long faults_in_a_lap(const RingMemory& ring, bool writing) {
  rusage before{};
  rusage after{};
  ::getrusage(RUSAGE_THREAD, &before);
  for (Position position = 0; position < kBytes; position += 4096) {
    auto* byte = reinterpret_cast<volatile char*>(ring.at(position));
    const char value = *byte;
    if (writing) *byte = value;
  }
  ::getrusage(RUSAGE_THREAD, &after);
  return after.ru_minflt - before.ru_minflt;
}

TEST(RingMemory, TheFirstLapTakesNoFaultOnAKernelThatCannotPopulate) {
  where_populating_fails(EINVAL, [] {
    EXPECT_GT(faults_in_a_lap(RingMemory::create(kBytes, {.faults = Placement::Faults::kOnUse}, false), true), 0);
    const RingMemory log = RingMemory::create(kBytes, {}, true);
    EXPECT_EQ(faults_in_a_lap(log, true), 0);
    EXPECT_EQ(faults_in_a_lap(RingMemory::map_read_only(Descriptor{::dup(log.file())}, kBytes, {}), false), 0);
  });
}

TEST(RingMemory, TouchingChangesNoByteOfARingInUse) {
  where_populating_fails(EINVAL, [] {
    const RingMemory ring = RingMemory::create(kBytes, {.faults = Placement::Faults::kOnUse}, false);
    std::memset(ring.at(0), 7, kBytes / 2);
    ring.populate({});
    EXPECT_EQ(faults_in_a_lap(ring, true), 0);
    for (Position position = 0; position < kBytes; position += 4096)
      ASSERT_EQ(*ring.at(position), position < kBytes / 2 ? std::byte{7} : std::byte{0});
  });
}

// The kernel answers EFAULT where a write would raise SIGBUS.
TEST(RingMemory, IsRefusedIfTheKernelHasNoPagesForIt) {
  where_populating_fails(EFAULT, [] { EXPECT_THROW(RingMemory::create(kBytes, {}, true), Error); });
}

}  // namespace
}  // namespace fanfare
