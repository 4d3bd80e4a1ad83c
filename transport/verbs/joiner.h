// Makes a port a member of groups in the fabric. Attaching the queue pair is a separate, local matter. Control side.
#pragma once

#include "transport/transport.h"
#include "transport/verbs/cm_binding.h"
#include "transport/verbs/port.h"

namespace fanfare::verbs {

// The answer to a join, or the later loss of a membership.
struct JoinResult {
  enum class Outcome { kJoined, kCancelled, kRefused, kKeyMismatch };

  uint32_t group = 0;  // A Group::index.
  Outcome outcome = Outcome::kJoined;
  ibv_ah_attr address{};  // With kJoined. It holds the MGID and the MLID.
  std::string reason;     // Otherwise the cause and the cure.
};

// For a refusal that gives no reason. NVIDIA's advice for hardening a fabric sets this limit below the default
// `groups`.
inline constexpr const char* kPortGroupLimitHint =
    "The subnet manager may also limit a port's groups, often to 128: lower `groups`, or raise its "
    "`sa_etm_max_num_mcgs`";

class Joiner {
 public:
  virtual ~Joiner() = default;

  // Asks afresh, replacing any membership or request for this group. An answer may never come.
  virtual void join(const Group& group, Membership membership) = 0;

  // No result for the group follows.
  virtual void leave(const Group& group) = 0;

  // Returns when to call again. Throws PortDown if the joiner is of no further use.
  virtual Instant poll(Instant now, std::vector<JoinResult>& results) = 0;

  // Readable when `poll` has work, or -1.
  virtual int descriptor() const = 0;
};

// Each joiner keeps the references that it is given.
std::unique_ptr<Joiner> make_cm_joiner(CmBinding binding, const Port& port, const RailConfig& rail);
std::unique_ptr<Joiner> make_sa_joiner(const Port& port, const Config& config, const RailConfig& rail);
std::unique_ptr<Joiner> make_igmp_joiner(const Port& port, const RailConfig& rail);

// Every field comes from the configuration, because rdma_cm leaves some of them uninitialised on RoCE.
inline ibv_ah_attr roce_address(const Gid& destination, uint32_t gid_index, uint8_t port, const RailConfig& rail) {
  return {.grh = {.dgid = to_verbs(destination),
                  .sgid_index = static_cast<uint8_t>(gid_index),
                  .hop_limit = rail.hop_limit.value_or(64),
                  .traffic_class = rail.traffic_class},
          .sl = rail.service_level.value_or(0),
          .is_global = 1,
          .port_num = port};
}

}  // namespace fanfare::verbs
