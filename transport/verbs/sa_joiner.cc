// Joins on InfiniBand without rdma_cm, by asking the subnet administrator.
//
// One request both creates and joins. It proposes the rail's settings, with the least MTU that fits a packet so that
// any port can follow. If a group exists with other values the SA refuses without saying why, so the joiner reads the
// group's record, and either joins on the group's terms or reports the exact difference.
#include <endian.h>

#include <algorithm>
#include <map>

#include "config/effective.h"
#include "transport/verbs/joiner.h"
#include "transport/verbs/member_locks.h"
#include "transport/verbs/sa_client.h"

namespace fanfare::verbs {
namespace {

using namespace std::chrono_literals;
using Record = umad_sa_mcmember_record;
using Outcome = JoinResult::Outcome;

constexpr uint64_t kLeaveComponents =
    UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID | UMAD_SA_MCM_COMP_MASK_JOIN_STATE;
constexpr uint64_t kCreateComponents = kLeaveComponents | UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_TCLASS |
                                       UMAD_SA_MCM_COMP_MASK_PKEY | UMAD_SA_MCM_COMP_MASK_SL |
                                       UMAD_SA_MCM_COMP_MASK_FLOW_LABEL | UMAD_SA_MCM_COMP_MASK_MTU_SEL |
                                       UMAD_SA_MCM_COMP_MASK_MTU;
constexpr size_t kMaxInFlight = 16;  // Memberships limits joins, but not leaves.
constexpr auto kLockRetry = 5ms;
constexpr auto kPatienceOnClose = 200ms;

uint32_t mtu_of(const Record& record) { return mtu_bytes(record.mtu & 7); }

uint8_t service_level_of(const Record& record) { return static_cast<uint8_t>(be32toh(record.sl_flow_hop) >> 28); }

class SaJoiner final : public Joiner {
 public:
  SaJoiner(const Port& port, const Config& config, const RailConfig& rail)
      : port_(port),
        rail_(rail),
        qkey_(config.qkey),
        client_(port),
        locks_(config.shared_memory_directory.empty() ? "/dev/shm" : config.shared_memory_directory,
               from_verbs(port.gid.gid)) {}
  SaJoiner(const SaJoiner&) = delete;
  SaJoiner& operator=(const SaJoiner&) = delete;

  // Leaves every group: nothing else would remove these memberships, unless the port goes down.
  ~SaJoiner() override {
    if (port_.attributes.state != IBV_PORT_ACTIVE) return;
    for (auto& [index, member] : members_) member.next = Step::kLeave;
    std::vector<JoinResult> unwanted;
    for (start_steps(unwanted); !in_flight_.empty(); start_steps(unwanted)) {
      const auto reply = client_.receive(kPatienceOnClose);
      if (!reply || reply->status == SaReply::kNoAnswer) return;
      conclude(*reply, unwanted);
    }
  }

  // Senders too are full members, for the reason given in cm_joiner.cc.
  void join(const Group& group, Membership /*membership*/) override {
    Member& member = members_[group.index];
    member.mgid = infiniband_mgid(group, port_.pkey | 0x8000);
    member.next = Step::kPropose;
  }

  void leave(const Group& group) override {
    if (const auto member = members_.find(group.index); member != members_.end()) member->second.next = Step::kLeave;
  }

  Instant poll(Instant now, std::vector<JoinResult>& results) override {
    while (const auto reply = client_.receive()) conclude(*reply, results);
    return start_steps(results) ? kEndOfTime : now + kLockRetry;
  }

  int descriptor() const override { return client_.descriptor(); }

 private:
  enum class Step { kNone, kPropose, kInspect, kAdopt, kLeave };

  // A group has one request in flight at most, so that a join and a leave cannot overtake each other.
  struct Member {
    Gid mgid{};
    Step current = Step::kNone;
    Step next = Step::kNone;
    Record existing{};  // What kInspect found.
  };

  // False if a step must be tried again later.
  bool start_steps(std::vector<JoinResult>& results) {
    bool all_started = true;
    for (auto entry = members_.begin(); entry != members_.end() && in_flight_.size() < kMaxInFlight;) {
      auto& [index, member] = *entry++;
      if (member.current != Step::kNone || member.next == Step::kNone) continue;
      if (member.next == Step::kLeave && !locks_.exit_as_last(member.mgid)) {
        members_.erase(uint32_t{index});
      } else if (member.next == Step::kPropose && !locks_.try_enter(member.mgid)) {
        all_started = false;
      } else {
        member.current = std::exchange(member.next, Step::kNone);
        if (const auto transaction = send(member)) {
          in_flight_[*transaction] = index;
        } else {
          finish_step(index, SaReply{}, results);
        }
      }
    }
    return all_started;
  }

  std::optional<uint32_t> send(const Member& member) {
    Record record = member.current == Step::kAdopt ? terms_of(member.existing) : proposal();
    std::copy(member.mgid.begin(), member.mgid.end(), record.mgid);
    std::copy_n(port_.gid.gid.raw, sizeof record.portgid, record.portgid);
    record.scope_state =
        umad_sa_mcm_set_scope_state(UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL, UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER);
    switch (member.current) {
      case Step::kInspect:
        return client_.request(UMAD_METHOD_GET, UMAD_SA_ATTR_MCMEMBER_REC, UMAD_SA_MCM_COMP_MASK_MGID, record);
      case Step::kLeave:
        return client_.request(UMAD_SA_METHOD_DELETE, UMAD_SA_ATTR_MCMEMBER_REC, kLeaveComponents, record);
      default:
        return client_.request(UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, kCreateComponents, record);
    }
  }

  Record proposal() const {
    uint8_t mtu = IBV_MTU_256;
    while (mtu_bytes(mtu) < effective_packet_size(rail_)) ++mtu;
    return {.qkey = htobe32(qkey_),
            .mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, mtu),
            .tclass = rail_.traffic_class,
            .pkey = htobe16(port_.pkey | 0x8000),
            .sl_flow_hop = umad_sa_mcm_set_sl_flow_hop(rail_.service_level.value_or(0), 0, 0)};
  }

  static Record terms_of(const Record& group) {
    return {.qkey = group.qkey,
            .mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, group.mtu),
            .tclass = group.tclass,
            .pkey = group.pkey,
            .sl_flow_hop = group.sl_flow_hop};
  }

  void conclude(const SaReply& reply, std::vector<JoinResult>& results) {
    if (const auto request = in_flight_.extract(reply.transaction)) finish_step(request.mapped(), reply, results);
  }

  void finish_step(uint32_t index, const SaReply& reply, std::vector<JoinResult>& results) {
    Member& member = members_.at(index);
    const Step step = std::exchange(member.current, Step::kNone);
    if (step == Step::kLeave) {  // A refusal means that it had already left.
      locks_.release(member.mgid);
      if (member.next != Step::kPropose) members_.erase(index);
      return;
    }
    if (member.next != Step::kNone) return;  // The caller has asked for something else since.

    const auto record = reply.record<Record>();
    if (step == Step::kPropose && reply.status == UMAD_SA_STATUS_REQ_INVALID) {
      member.next = Step::kInspect;
    } else if (reply.status != UMAD_SA_STATUS_SUCCESS) {
      results.push_back({index, Outcome::kRefused, {}, refusal_text(step, reply.status)});
    } else if (const auto mismatch = compare(index, record)) {
      results.push_back(*mismatch);
    } else if (step == Step::kInspect) {
      member.existing = record;
      member.next = Step::kAdopt;
    } else {
      results.push_back({.group = index, .address = address_of(member.mgid, record)});
    }
  }

  std::optional<JoinResult> compare(uint32_t index, const Record& group) const {
    const auto refuse = [&](Outcome outcome, const std::string& reason) {
      return JoinResult{index, outcome, {}, reason};
    };
    if (be32toh(group.qkey) != qkey_) {
      return refuse(Outcome::kKeyMismatch, "the group has the Q_Key " + hex(be32toh(group.qkey)) + " and this node " +
                                               hex(qkey_) + ". Set the same `qkey` on every host");
    }
    const std::string mtu = "the group's MTU is " + std::to_string(mtu_of(group));
    if (mtu_of(group) < effective_packet_size(rail_)) {
      return refuse(Outcome::kRefused, mtu + ", below `packet_size`. Set the same `packet_size` on every host");
    }
    if (mtu_of(group) > port_.mtu()) {
      return refuse(Outcome::kRefused, mtu + ", beyond this port's. Create the group with a smaller one");
    }
    if (rail_.service_level && *rail_.service_level != service_level_of(group)) {
      return refuse(Outcome::kRefused, "the group's service level is " + std::to_string(service_level_of(group)) +
                                           ". Set the same `service_level` on every host");
    }
    return {};
  }

  std::string refusal_text(Step step, int status) const {
    if (status == SaReply::kNoAnswer) return "the subnet manager does not answer. Check that one is running";
    if (status == UMAD_SA_STATUS_NO_RESOURCES) {
      return "the subnet's multicast table is full. Lower `groups`, or remove unused groups (see `saquery -g`). " +
             std::string{kPortGroupLimitHint};
    }
    if (step == Step::kAdopt) {
      return "the subnet manager refused. The group's rate may be beyond this port's: create it with a lower one. " +
             std::string{kPortGroupLimitHint};
    }
    return "the subnet manager refused with status " + hex(status << 8) + ". Check that " + port_.name() +
           " is a member of the partition " + hex(port_.pkey) + ". " + kPortGroupLimitHint;
  }

  ibv_ah_attr address_of(const Gid& mgid, const Record& group) const {
    ibv_ah_attr address{.grh = {.dgid = to_verbs(mgid),
                                .sgid_index = static_cast<uint8_t>(port_.gid.gid_index),
                                .traffic_class = group.tclass},
                        .dlid = be16toh(group.mlid),
                        .static_rate = umad_sa_get_rate_mtu_or_life(group.rate),
                        .is_global = 1,
                        .port_num = port_.number};
    umad_sa_mcm_get_sl_flow_hop(group.sl_flow_hop, &address.sl, &address.grh.flow_label, &address.grh.hop_limit);
    address.grh.hop_limit = rail_.hop_limit.value_or(address.grh.hop_limit);
    return address;
  }

  const Port& port_;
  const RailConfig& rail_;
  uint32_t qkey_;
  SaClient client_;
  MemberLocks locks_;
  std::map<uint32_t, Member> members_;      // By Group::index.
  std::map<uint32_t, uint32_t> in_flight_;  // From transaction to Group::index.
};

}  // namespace

std::unique_ptr<Joiner> make_sa_joiner(const Port& port, const Config& config, const RailConfig& rail) {
  return std::make_unique<SaJoiner>(port, config, rail);
}

}  // namespace fanfare::verbs
