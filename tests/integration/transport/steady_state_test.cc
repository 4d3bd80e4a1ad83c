// From its first datagram on, a transport's data side allocates nothing and touches no new page of its own.
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdlib>
#include <fstream>
#include <new>

#include "tests/integration/transport/network.h"

namespace {
thread_local size_t allocations = 0;
}  // namespace

void* operator new(size_t size) {
  ++allocations;
  void* const memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc{};
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace fanfare::test {
namespace {

long page_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

// Code is paged in as it first runs, which is not the transport's doing.
void page_in_code() {
  std::ifstream maps{"/proc/self/maps"};
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" /") == std::string::npos || line.find(" r") == std::string::npos) continue;
    const uintptr_t begin = std::stoull(line, nullptr, 16);
    const uintptr_t end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    madvise(reinterpret_cast<void*>(begin), end - begin, MADV_POPULATE_READ);  // NOLINT(performance-no-int-to-ptr)
  }
}

class SteadyState : public VethTest, public testing::WithParamInterface<TransportKind> {
 protected:
  VethFabric::Options options() override {
    if (GetParam() == TransportKind::kXdp) require_xdp();
    return everywhere({.transport = GetParam()});
  }
};

TEST_P(SteadyState, NeitherAllocatesNorFaults) {
  Station& sender = open(0);
  Station& receiver = open(1);
  join(sender, 1, Membership::kReceive);
  join(receiver, 1, Membership::kReceive);
  connect(receiver, sender, connect(sender, receiver, 1));
  const std::string text = pattern(1472, 1);
  const std::vector<Outgoing> burst(Transport::kMaxSendBurst, {.group = 1, .payload = bytes_of(text)});
  const Instant deadline = Clock::now() + std::chrono::seconds{60};
  page_in_code();

  const size_t allocations_before = allocations;
  const long faults_before = page_faults();
  size_t sent = 0;
  size_t echoed = 0;
  size_t received = 0;
  size_t replies = 0;
  for (size_t round = 0; sent < 10'000; ++round) {
    for (size_t repeat = 0; repeat <= round % 9; ++repeat) sent += sender->send({burst.data(), 1 + round % 64});
    const Outgoing reply{.peer = &receiver.last_sender, .payload = bytes_of(text)};
    replies += receiver->send({&reply, 1});
    while ((received < sent || echoed < sent + replies) && Clock::now() < deadline) {
      received += receiver->receive().size();
      echoed += sender->receive().size();
    }
    sender->backlog();
    receiver->arm();
  }
  const long faults = page_faults() - faults_before;
  EXPECT_EQ(allocations - allocations_before, 0U);
  EXPECT_EQ(faults, 0);
  EXPECT_EQ(received, sent);
  EXPECT_EQ(echoed, sent + replies);
}

INSTANTIATE_TEST_SUITE_P(Transports, SteadyState, testing::Values(TransportKind::kUdp, TransportKind::kXdp),
                         [](const auto& test) { return test.param == TransportKind::kUdp ? "Udp" : "Xdp"; });

}  // namespace
}  // namespace fanfare::test
