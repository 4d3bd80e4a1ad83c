// Joins on RoCE without rdma_cm. The fabric has no group to create: all it needs is IGMP, which ordinary sockets hold.
#include <map>

#include "transport/net/memberships.h"
#include "transport/net/socket.h"
#include "transport/verbs/joiner.h"

namespace fanfare::verbs {
namespace {

class IgmpJoiner final : public Joiner {
 public:
  IgmpJoiner(const Port& port, const RailConfig& rail) : port_(port), rail_(rail) {
    igmp_.move_to(static_cast<int>(port.gid.ndev_ifindex));
  }

  void join(const Group& group, Membership membership) override {
    leave(group);
    const bool v2 = port_.gid.gid_type == IBV_GID_TYPE_ROCE_V2;
    try {
      if (v2 && membership == Membership::kReceive) igmp_.join(group.ipv4);
    } catch (const Error& error) {
      answers_[group.index] = {group.index, JoinResult::Outcome::kRefused, {}, error.what()};
      return;
    }
    Gid mgid = roce_mgid(group);
    if (!v2) {  // As rdma_cm forms it, so that the two methods meet.
      mgid[0] = 0xff;
      mgid[1] = 0x0e;
    }
    answers_[group.index] = {.group = group.index,
                             .address = roce_address(mgid, port_.gid.gid_index, port_.number, rail_)};
  }

  void leave(const Group& group) override {
    answers_.erase(group.index);
    igmp_.leave(group.ipv4);
  }

  Instant poll(Instant /*now*/, std::vector<JoinResult>& results) override {
    for (const auto& [group, answer] : answers_) results.push_back(answer);
    answers_.clear();
    return kEndOfTime;
  }

  int descriptor() const override { return -1; }

 private:
  const Port& port_;
  const RailConfig& rail_;
  net::Memberships igmp_{net::open_udp_socket};  // Its sockets are never bound, so they receive nothing.
  std::map<uint32_t, JoinResult> answers_;
};

}  // namespace

std::unique_ptr<Joiner> make_igmp_joiner(const Port& port, const RailConfig& rail) {
  return std::make_unique<IgmpJoiner>(port, rail);
}

}  // namespace fanfare::verbs
