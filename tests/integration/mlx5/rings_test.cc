// The direct rings against the provider. Both drive one queue pair: each step is taken by the provider, undone, and
// taken again directly, and must leave the same bytes in all the memory that the card reads.
#include <gtest/gtest.h>

#include <cstring>
#include <optional>

#include "tests/integration/mlx5/bare_pair.h"
#include "transport/verbs/peer.h"
#include "transport/verbs/rings.h"

namespace fanfare::test {
namespace {

struct Setting {
  std::string name;
  stand_in::AdapterOptions adapter;
  std::string variable;  // One of the provider's, with its value.
  std::string value;

  friend std::ostream& operator<<(std::ostream& out, const Setting& setting) { return out << setting.name; }
};

struct Received {
  bool succeeded = false;
  const std::byte* slot = nullptr;
  uint32_t size = 0;
  uint32_t queue_pair = 0;
  uint16_t lid = 0;
  bool has_grh = false;

  friend bool operator==(const Received&, const Received&) = default;
};

using Sent = std::pair<uint64_t, bool>;

class Rings : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override {
    if (!GetParam().variable.empty()) ::setenv(GetParam().variable.c_str(), GetParam().value.c_str(), 1);
    const verbs::Queues& queues = bare.emplace(GetParam().adapter).queues();
    address = bare->own_address();
    for_both([&](auto& sends, auto& receives) {
      sends.attach(queues);
      receives.attach(queues, bare->slab.receive_slots(), 0);
    });
    layout = mlx5::layout_of(*queues.pair);
    watch("the send ring", layout.sq.buf, size_t{layout.sq.wqe_cnt} * layout.sq.stride);
    watch("the receive ring", layout.rq.buf, size_t{layout.rq.wqe_cnt} * layout.rq.stride);
    watch("the doorbell record", layout.dbrec, 8);
    watch("the doorbell", layout.bf.reg, 512);
    for (ibv_cq* queue : {queues.sent, queues.received}) watch("a completion record", mlx5::layout_of(*queue).dbrec, 8);
    watch("the completion doorbell", mlx5::layout_of(*queues.sent).cq_uar, 64);
    for (size_t i = 0; i < 2 * BarePair::kPacketBytes; ++i) bare->slab.data()[i] = static_cast<std::byte>(1 + i % 251);
  }

  void TearDown() override {
    EXPECT_EQ(bare->cards.violations(), std::vector<std::string>{});
    if (!GetParam().variable.empty()) ::unsetenv(GetParam().variable.c_str());
  }

  void for_both(auto&& step) {
    step(provider_sends, provider_receives);
    step(direct_sends, direct_receives);
  }

  // Throws at the first difference, after which the two are out of step. Returns what each returned.
  auto compare(auto&& step) {
    for (Watched& one : watched) std::memcpy(one.before.data(), one.memory, one.before.size());
    auto expected = step(provider_sends, provider_receives);
    for (Watched& one : watched) {
      std::memcpy(one.expected.data(), one.memory, one.before.size());
      std::memcpy(one.memory, one.before.data(), one.before.size());
    }
    if (step(direct_sends, direct_receives) != expected) throw std::runtime_error("the results differ");
    for (const Watched& one : watched) {
      if (std::memcmp(one.memory, one.expected.data(), one.expected.size()) == 0) continue;
      const auto at = std::mismatch(one.expected.begin(), one.expected.end(), one.memory).first - one.expected.begin();
      throw std::runtime_error(one.name + " differs at byte " + std::to_string(at) + ", by send " +
                               std::to_string(sent));
    }
    return expected;
  }

  static constexpr size_t kMarker = SIZE_MAX;

  // One doorbell. What fits goes inline, with `split` bytes of it as the header.
  void post(const std::vector<size_t>& sizes, bool signalled, size_t split = 40) {
    compare([&](auto& sends, auto& /*receives*/) {
      const verbs::Destination to{sends.address_of(*address), bare->number()};
      uint64_t send = sent;
      for (const size_t size : sizes) {
        const Bytes bytes{bare->slab.data() + ++send % 251, size == kMarker ? 0 : size};
        if (size == kMarker) {
          sends.stage_marker(send);
        } else if (size <= verbs::kMaxInlineBytes) {
          sends.stage_inline(send, to, bytes.first(std::min(split, size)), bytes.subspan(std::min(split, size)));
        } else {
          sends.stage_registered(send, to, bytes);
        }
      }
      const verbs::Posted posted = sends.post(sent + 1, send, signalled);
      return std::pair{posted.last, posted.failed};
    });
    sent += sizes.size();
    bare->cards.step();
  }

  void post_inline(size_t size, bool signalled, size_t split = 40) {
    const Bytes bytes{bare->slab.data() + ++sent % 251, size};
    compare([&](auto& sends, auto& /*receives*/) {
      return sends
          .post_inline(sent, {sends.address_of(*address), bare->number()}, bytes.first(std::min(split, size)),
                       bytes.subspan(std::min(split, size)), signalled)
          .last;
    });
    bare->cards.step();
    if (signalled) expect_completion();
  }

  void expect_completion() { ASSERT_EQ(reap(), std::vector<Sent>(1, {sent, true})); }

  std::vector<Sent> reap() {
    return compare([](auto& sends, auto& /*receives*/) {
      std::vector<Sent> found;
      sends.reap([&](uint64_t send, bool succeeded) { found.emplace_back(send, succeeded); });
      return found;
    });
  }

  void post_and_reap(const std::vector<size_t>& sizes, size_t split = 40) {
    post(sizes, true, split);
    expect_completion();
  }

  void post_receives(size_t count) {
    const size_t first = std::exchange(next_slot, (next_slot + count) % BarePair::kReceiveDepth);
    ASSERT_TRUE(compare([&](auto& /*sends*/, auto& receives) { return receives.post(first, count); }));
  }

  std::vector<Received> poll() {
    return compare([](auto& /*sends*/, auto& receives) {
      std::vector<Received> found;
      receives.poll(16, [&](const auto& one) {
        found.push_back(one.succeeded() ? Received{true, one.slot(), one.size(), one.source_queue_pair(),
                                                   one.source_lid(), one.has_grh()}
                                        : Received{false, one.slot()});
      });
      return found;
    });
  }

  ibv_cq* take_event() {
    ibv_cq* queue = nullptr;
    void* unused = nullptr;
    if (ibv_get_cq_event(bare->queues().channel, &queue, &unused) != 0) return nullptr;
    ibv_ack_cq_events(queue, 1);
    queue == bare->queues().sent ? direct_sends.count_event() : direct_receives.count_event();
    return queue;
  }

  uint32_t blocks_posted() const { return be32toh(layout.dbrec[MLX5_SND_DBR]); }

  struct Watched {
    std::string name;
    std::byte* memory;
    std::vector<std::byte> before;
    std::vector<std::byte> expected;
  };

  void watch(const std::string& name, void* memory, size_t size) {
    watched.push_back(
        {name, static_cast<std::byte*>(memory), std::vector<std::byte>(size), std::vector<std::byte>(size)});
  }

  std::optional<BarePair> bare;
  verbs::Handle<ibv_ah, ibv_destroy_ah> address;
  verbs::SendRing provider_sends;
  verbs::ReceiveRing provider_receives;
  mlx5::SendRing direct_sends;
  mlx5::ReceiveRing direct_receives;
  mlx5dv_qp layout{};
  std::vector<Watched> watched;
  uint64_t sent = 0;
  size_t next_slot = 0;
};

INSTANTIATE_TEST_SUITE_P(Mlx5, Rings,
                         testing::Values(Setting{"Roce"}, Setting{"InfiniBand", {.infiniband = true}},
                                         Setting{"WithoutBlueFlame", {.blue_flame = false}},
                                         Setting{"BlueFlameForbidden", {}, "MLX5_SHUT_UP_BF", "1"},
                                         Setting{"LongCompletions", {}, "MLX5_CQE_SIZE", "128"}),
                         testing::PrintToStringParamName());

TEST_P(Rings, ALoneSendOfEverySizeSignalledOrNot) {
  for (size_t size = 0; size <= BarePair::kPacketBytes; ++size) {
    post({size}, false);
    post_and_reap({size});
  }
  for (size_t size = 0; size <= verbs::kMaxInlineBytes; ++size) {
    post_inline(size, false);
    post_inline(size, true);
  }
  post_and_reap({kMarker});
  EXPECT_EQ(bare->adapter.counts().sends, sent);
}

TEST_P(Rings, ALoneSendIsPushedWithItsDoorbellWhereThatIsAllowed) {
  post_and_reap({verbs::kMaxInlineBytes});
  const bool allowed = GetParam().adapter.blue_flame && GetParam().variable != "MLX5_SHUT_UP_BF";
  EXPECT_EQ(bare->queues().sent_unlocked != nullptr, GetParam().adapter.blue_flame);
  EXPECT_EQ(std::memcmp(layout.bf.reg, layout.sq.buf, 256) == 0, allowed);
}

TEST_P(Rings, EverySplitOfAnInlineSend) {
  for (size_t split = 0; split <= verbs::kMaxInlineBytes; ++split) {
    post_and_reap({verbs::kMaxInlineBytes}, split);
    post_inline(verbs::kMaxInlineBytes, true, split);
  }
}

TEST_P(Rings, EveryShapeOfRequestAtEveryPlaceWhereItWraps) {
  const auto fill_until = [&](uint32_t blocks_left) {
    while (const uint32_t gap = -(blocks_posted() + blocks_left) % layout.sq.wqe_cnt) {
      post_and_reap(std::vector<size_t>(std::min(gap, verbs::kSendDepth), kMarker));
    }
  };
  post_and_reap({1});
  for (const size_t size : {0, 60, 61, 124, 125, 188, 189}) {
    for (uint32_t blocks_left = 1; blocks_left <= 4; ++blocks_left) {
      fill_until(blocks_left);
      post_and_reap({size});
      fill_until(blocks_left);
      post_inline(std::min<size_t>(size, verbs::kMaxInlineBytes), true);
    }
  }
}

TEST_P(Rings, BurstsAndTheirReceivesUntilEveryCounterHasWrapped) {
  post_receives(BarePair::kReceiveDepth);
  for (size_t round = 0; sent <= 0x1'0000; ++round) {
    std::vector<size_t> sizes(64 - round % 7);
    for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = (round + i * 13) % 230;
    post_and_reap(sizes);
    post_inline(sizes.emplace_back(round % 189), round % 2 == 0);
    std::vector<size_t> arrived;
    for (auto batch = poll(); !batch.empty(); batch = poll()) {
      for (const Received& one : batch) arrived.push_back(one.size - verbs::kGrhBytes);
    }
    ASSERT_EQ(arrived, sizes);
    post_receives(sizes.size());
  }
}

TEST_P(Rings, AReceiveTellsItsSender) {
  post_receives(2);
  for (const bool with_grh : {true, !GetParam().adapter.infiniband}) {
    address = bare->own_address(with_grh);
    post_and_reap({10});
    const Received received = poll().at(0);
    EXPECT_EQ(received.queue_pair, bare->number());
    EXPECT_EQ(received.has_grh, with_grh);
    EXPECT_EQ(received.lid == bare->port.attributes.lid, GetParam().adapter.infiniband);
  }
}

TEST_P(Rings, FailuresAndFlushes) {
  bare->adapter.fail_next_send();
  post({100, 1000, 100}, false);
  EXPECT_EQ(reap(), (std::vector<Sent>{{1, false}, {2, false}, {3, false}}));

  post_receives(2);
  bare->adapter.break_queue_pairs();
  bare->cards.step();
  const verbs::ReceiveSlots slots = bare->slab.receive_slots();
  EXPECT_EQ(poll(), (std::vector<Received>{{false, slots[0]}, {false, slots[1]}}));
}

TEST_P(Rings, ArmingThroughEverySequenceNumber) {
  const auto arm_sends = [&](bool failures_only) {
    compare([&](auto& sends, auto& /*receives*/) { return sends.arm(failures_only), true; });
  };
  for (int round = 0; round < 9; ++round) {
    post_receives(1);
    compare([](auto& /*sends*/, auto& receives) { return receives.arm(), true; });
    arm_sends(true);
    post_and_reap({10});
    EXPECT_EQ(take_event(), bare->queues().received);
    EXPECT_EQ(take_event(), nullptr);
    EXPECT_EQ(poll().size(), 1U);

    arm_sends(false);
    post_and_reap({10});
    EXPECT_EQ(take_event(), bare->queues().sent);
  }
}

}  // namespace
}  // namespace fanfare::test
