// The contract check of `fanfare qualify` passes the verbs transport, and fails each way of breaking it.
#include <future>
#include <set>

#include "config/units.h"
#include "tests/integration/verbs/double_testbed.h"
#include "tools/qualify/contract_check.h"
#include "tools/qualify/trial_config.h"

namespace fanfare::test {
namespace {

using namespace std::chrono_literals;
using Names = std::set<std::string_view>;

// Each is aimed at sizes that no request has, so that the two hosts can still talk.
enum class Defect {
  kNone,
  kCutsOneSize,       // As a provider that mishandles an inline send would.
  kLosesEndOfBursts,  // As a send queue that overflows would.
  kIgnoresLeaving,
  kNeverWakes,
  kOverstatesCapacity,
};

class Defective final : public Transport {
 public:
  Defective(std::unique_ptr<Transport> inner, Defect defect) : inner_(std::move(inner)), defect_(defect) {}

  size_t send(std::span<const Outgoing> burst) override {
    std::vector<Outgoing> altered{burst.begin(), burst.end()};
    for (Outgoing& datagram : altered) {
      if (defect_ == Defect::kCutsOneSize && datagram.peer != nullptr && datagram.payload.size() == 148) {
        datagram.payload = {};
      }
    }
    const bool loses =
        defect_ == Defect::kLosesEndOfBursts && altered.size() == kMaxSendBurst && altered[0].payload.size() > 500;
    if (loses) altered.pop_back();
    const size_t taken = inner_->send(altered);
    return taken == altered.size() ? burst.size() : taken;
  }

  void set_membership(const Group& group, Membership membership) override {
    if (defect_ == Defect::kIgnoresLeaving && membership != Membership::kReceive && received_.contains(group.index)) {
      return;
    }
    if (membership == Membership::kReceive) received_.insert(group.index);
    inner_->set_membership(group, membership);
  }

  int receive_descriptor() const override { return defect_ == Defect::kNeverWakes ? -1 : inner_->receive_descriptor(); }
  uint32_t receive_capacity() override {
    return inner_->receive_capacity() * (defect_ == Defect::kOverstatesCapacity ? 2 : 1);
  }

  std::span<const Incoming> receive() override { return inner_->receive(); }
  bool can_send(uint32_t group) override { return inner_->can_send(group); }
  void expect(const PeerAddress& peer) override { inner_->expect(peer); }
  size_t backlog() override { return inner_->backlog(); }
  bool arm() override { return inner_->arm(); }
  bool joined(const Group& group) override { return inner_->joined(group); }
  Instant maintain(Instant now, std::vector<LinkEvent>& events) override { return inner_->maintain(now, events); }
  LinkCounters counters() override { return inner_->counters(); }
  int control_descriptor() const override { return inner_->control_descriptor(); }
  std::string name() const override { return inner_->name(); }

 private:
  std::unique_ptr<Transport> inner_;
  Defect defect_;
  std::set<uint32_t> received_;
};

class Qualify : public DoubleTestbed {
 protected:
  struct Outcome {
    std::vector<qualify::CheckResult> from_defective;
    std::vector<qualify::CheckResult> from_sound;
  };

  // A run mostly waits, so a test starts several, each on a network of its own.
  std::future<Outcome> start(Defect defect, fake::Link link = fake::Link::kInfiniBand,
                             JoinMethod join = JoinMethod::kRdmaCm) {
    const fake::HcaOptions options{.link = link, .network = networks_++};
    const std::array rails{subnet().add_hca(options).rail(join), subnet().add_hca(options).rail(join)};
    return std::async(std::launch::async, [rails, defect] {
      auto other = std::async(std::launch::async, examine, rails[1], 2, Defect::kNone);
      return Outcome{examine(rails[0], 1, defect), other.get()};
    });
  }

  static std::vector<qualify::CheckResult> examine(const RailConfig& rail, uint64_t id, Defect defect) {
    const Config config = qualify::trial_config(with_private_locks({.rails = {rail}}), {});
    const auto stop = [end = Clock::now() + 120s] { return Clock::now() > end; };
    qualify::Pair pair{id};
    qualify::Session session{std::make_unique<Defective>(open_verbs_transport(config, rail), defect), config, pair,
                             stop};
    return qualify::check_contract(session);
  }

  static Names failures(const std::vector<qualify::CheckResult>& results) {
    Names names;
    for (const qualify::CheckResult& result : results) {
      if (!result.passed) names.insert(result.name);
    }
    return names;
  }

 private:
  int networks_ = 0;
};

TEST_F(Qualify, PassesInfiniBandAndRoceHavingSentEverySize) {
  std::array runs{start(Defect::kNone), start(Defect::kNone, fake::Link::kRoce, JoinMethod::kDirect)};
  for (auto& run : runs) {
    const Outcome outcome = run.get();
    for (const auto& results : {outcome.from_defective, outcome.from_sound}) {
      ASSERT_EQ(results.size(), 8U);
      EXPECT_EQ(failures(results), Names{});
      EXPECT_EQ(results[0].sent, 1024U - 15);
      EXPECT_EQ(results[0].arrived, 1024U - 15);
    }
  }
}

TEST_F(Qualify, FailsOnlyTheCheckThatADefectBreaksAndOnlyInItsDirection) {
  struct Case {
    std::future<Outcome> run;
    Names sending;
    Names receiving;
  };
  std::array cases{
      Case{start(Defect::kCutsOneSize), {"unicast_sizes"}, {}}, Case{start(Defect::kLosesEndOfBursts), {"bursts"}, {}},
      Case{start(Defect::kIgnoresLeaving), {}, {"membership"}}, Case{start(Defect::kNeverWakes), {}, {"wake_up"}},
      Case{start(Defect::kOverstatesCapacity), {}, {"receive_capacity"}}};
  for (Case& one : cases) {
    const Outcome outcome = one.run.get();
    EXPECT_EQ(failures(outcome.from_defective), one.sending);
    EXPECT_EQ(failures(outcome.from_sound), one.receiving);
  }
}

TEST(TrialConfig, SharesNoEthernetAddressWithTheDomain) {
  const uint32_t natural = parse_ipv4(qualify::trial_config({}, {}).group_base);
  const auto base_beside = [](uint32_t site_base) {
    return parse_ipv4(qualify::trial_config({.group_base = format_ipv4(site_base)}, {}).group_base);
  };
  EXPECT_EQ(base_beside(natural + 14), natural);
  EXPECT_EQ(base_beside(natural - 257), natural);
  EXPECT_EQ(base_beside(natural + 13), natural + 272);
  EXPECT_EQ(base_beside(natural - 256), natural + 16);
  EXPECT_EQ(base_beside(natural - 256 - (1 << 23)), natural + 16);
}

}  // namespace
}  // namespace fanfare::test
