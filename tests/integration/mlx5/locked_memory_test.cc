// Rails under Linux's default limit on locked memory, as an ordinary user has it.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/integration/mlx5/stand_in_fabric.h"
#include "transport/verbs/receive_queue.h"

namespace fanfare::test {
namespace {

class LockedMemory : public StandInTestbed {
 protected:
  static constexpr size_t kDefaultLimit = 8 << 20;

  void SetUp() override {
    StandInTestbed::SetUp();
    ::getrlimit(RLIMIT_MEMLOCK, &own_limit_);
    ::syscall(SYS_capget, &header_, own_capabilities_.data());
    if (own_limit_.rlim_max < kDefaultLimit) GTEST_SKIP() << "the hard limit on locked memory is under 8 MiB";
    auto ordinary = own_capabilities_;
    ordinary[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
    ASSERT_EQ(::syscall(SYS_capset, &header_, ordinary.data()), 0);
    limit_to(kDefaultLimit);
  }

  void TearDown() override {
    ::syscall(SYS_capset, &header_, own_capabilities_.data());
    ::setrlimit(RLIMIT_MEMLOCK, &own_limit_);
    StandInTestbed::TearDown();
  }

  void limit_to(size_t bytes) {
    const rlimit limit{bytes, own_limit_.rlim_max};
    ASSERT_EQ(::setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    cards().limit_locked_memory(bytes);
  }

  Station& open_rail(const Config& config, size_t rail = 0) {
    Station& station = adopt(0, open_verbs_transport(config, config.rails.at(rail)));
    maintain(station);
    return station;
  }

  Config on_new_adapters(size_t rails, uint32_t mtu = 4096) {
    Config config;
    while (config.rails.size() < rails) config.rails.push_back(hosts().rail_on(cards().add_adapter({.mtu = mtu})));
    return config;
  }

  static bool has_depth(const Station& station, uint32_t depth) {
    return station->receive_capacity() == verbs::receive_capacity_of(depth);
  }

 private:
  rlimit own_limit_{};
  __user_cap_header_struct header_{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> own_capabilities_{};
};

INSTANTIATE_TEST_SUITE_P(Mlx5, LockedMemory, testing::Values(Path::kPlain, Path::kDirect), path_name);

TEST_P(LockedMemory, TheDefaultsFitAndSayWhatTheyGaveUp) {
  Station& station = open_rail(on_new_adapters(1));
  EXPECT_TRUE(has_depth(station, 1024));
  ASSERT_EQ(station.count(LinkEvent::Kind::kNote), 1U);
  EXPECT_TRUE(says(station.events[0].text, {"keeps 1024 receives posted, not 4096", "18 MiB", "ulimit -l"}));
  join(station, 1, Membership::kReceive);
  connect(station, station, 1);
}

TEST_P(LockedMemory, ADefaultThatFitsIsKept) {
  const Station& station = open_rail(on_new_adapters(1, 1024));
  EXPECT_TRUE(has_depth(station, 4096));
  EXPECT_EQ(station.events.size(), 0U);
}

TEST_P(LockedMemory, TheRailsOfANodeShareItEqually) {
  for (const auto& [rails, depth] : {std::pair{2U, 512U}, {3U, 512U}, {4U, 256U}}) {
    const Config config = on_new_adapters(rails);
    std::vector<Station*> opened;
    while (opened.size() < rails) opened.push_back(&open_rail(config, opened.size()));
    for (const Station* station : opened) {
      EXPECT_TRUE(has_depth(*station, depth)) << rails << " rails: " << (*station)->receive_capacity();
      close(*station);
    }
  }
}

TEST_P(LockedMemory, ASecondNodeTakesWhatTheFirstHasLeft) {
  Station& first = open_rail(on_new_adapters(1));
  Station& second = open_rail(on_new_adapters(1));
  EXPECT_TRUE(has_depth(second, 512));
  EXPECT_TRUE(second.was_told("keeps 512 receives"));
  join(first, 1, Membership::kSend);
  join(second, 1, Membership::kReceive);
  connect(first, second, 1);
}

TEST_P(LockedMemory, ARailThatComesBackToLessMakesDoWithIt) {
  Station& station = open(0);
  join(station, 1, Membership::kReceive);
  adapter(0).set_link(false);
  await("the down event", [&] { return station.count(LinkEvent::Kind::kDown) == 1; });
  EXPECT_TRUE(has_depth(open(1), 1024));
  adapter(0).set_link(true);
  connect(station, station, 1);
  EXPECT_TRUE(has_depth(station, 512));
}

TEST_P(LockedMemory, AQueueThatWasAskedForIsNeverShortened) {
  Config config = on_new_adapters(1);
  config.rails[0].receive_queue = 2048;
  EXPECT_THAT([&] { open_rail(config); }, testing::ThrowsMessage<Error>(testing::HasSubstr("lower `receive_queue`")));
  EXPECT_EQ(cards().locked_bytes(), 0U);
}

TEST_P(LockedMemory, ALimitThatNothingFitsIsNamedWithItsCure) {
  limit_to(64 << 10);
  EXPECT_THAT([&] { open(0); }, testing::ThrowsMessage<Error>(testing::ContainsRegex("limit is 64 KiB.*ulimit -l")));
}

}  // namespace
}  // namespace fanfare::test
