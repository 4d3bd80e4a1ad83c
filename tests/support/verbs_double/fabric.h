// A strict stand-in for libibverbs, librdmacm and libibumad, with the HCAs, switch and subnet manager behind them.
// Linking //tests/support/verbs_double replaces the real libraries, so the code under test has no seam:
//
//   fake::Fabric fabric;
//   Config config;
//   config.shared_memory = false;
//   config.rails = {fabric.add_hca().rail()};
//
// A send is delivered within the call that posts it. Posting and polling make no system call, unless a completion queue
// is armed, and never allocate. A post holds a spin lock, which stands for the wire; a poll
// holds nothing. All of the double's own code is in the namespace fanfare::fake, or has the name of the call that it
// replaces.
//
// Any thread may call anything. One Fabric exists at a time, and it must outlive all that was opened on it.
#pragma once

#include <fanfare/config.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <memory>
#include <string>
#include <vector>

#include "transport/clock.h"
#include "transport/group.h"

namespace fanfare::fake {

enum class Link { kInfiniBand, kRoce, kIwarp };

struct HcaOptions {
  Link link = Link::kInfiniBand;
  int network = 0;  // HCAs reach only those with the same number.
  uint32_t mtu = 4096;
  uint32_t max_inline = 188;
  uint32_t max_groups = 8192;
  size_t lockable_bytes = SIZE_MAX;
  bool thread_domains = true;
  bool grh_required = false;  // As on a virtual function.
  bool ipoib = true;
  bool umad_access = true;
  bool send_only_joins = true;
  bool roce_v2 = true;  // What rdma_cm picks. The GID table has both versions.
  std::vector<uint16_t> pkeys = {0xffff};
  uint16_t interface_pkey = 0xffff;
  bool attaches = true;  // False for a driver that states limits for multicast and has none.

  // RoCE. The GID table lists the addresses in this order.
  bool foreign_address = false;     // Of another network namespace, with the interface index of the next HCA here.
  bool link_local_address = false;  // 169.254.0.(n + 1), on fakeN.
  bool own_address = true;
  std::vector<int> vlans = {};  // Each is the interface fakeN.V at 10.(network + 1).V.(n + 1)/24.
  bool old_irdma = false;       // An Intel device whose provider sends only the first segment of an inline send.
};

struct HcaCounts {
  uint64_t posts = 0;  // Doorbells.
  uint64_t sends = 0;
  uint64_t inline_sends = 0;
  uint64_t signalled_sends = 0;
  uint64_t empty_queue_drops = 0;
  uint64_t queue_pairs_made = 0;
  uint64_t unicast_handles_made = 0;
  uint64_t waiting_look_ups = 0;
  size_t address_handles = 0;
  size_t attached_groups = 0;
  size_t igmp_groups = 0;
  size_t unlocked_queue_pairs = 0;
  ibv_ah_attr last_sent_to{};
};

struct HcaState;

// The nth is the device hcaN, with one port, and the interface fakeN at 10.(network + 1).0.(n + 1)/24.
class Hca {
 public:
  explicit Hca(HcaState& state) : state_(&state) {}

  RailConfig rail(JoinMethod join = JoinMethod::kRdmaCm) const;
  HcaCounts counts() const;

  // Each raises the events that a real device would.
  void set_link(bool up) const;
  void set_present(bool present) const;
  void change_lid() const;
  void add_vlan(int vlan) const;
  void set_pkeys(const std::vector<uint16_t>& pkeys) const;
  void move_gids() const;       // To other indices.
  void fail_over_bond() const;  // Every rdma_cm id gets ADDR_CHANGE, and joins nothing more.
  void cancel_joins(int status) const;
  void break_queue_pairs() const;  // They enter the error state, and flush.
  void fail_next_send() const;     // Its queue pair stops sending until it is told to go on.

  // Each lasts until it is undone.
  void stall_sends(bool stalled) const;
  void hold_look_ups(bool held) const;  // Making a unicast address handle for this HCA waits.
  void drop_everything(bool dropping) const;

 private:
  HcaState* state_;
};

struct GroupRecord {
  uint32_t qkey = 0x01234567;
  uint32_t mtu = 2048;
  uint8_t service_level = 0;
  uint8_t traffic_class = 0;
  uint16_t pkey = 0xffff;
  uint8_t rate = IBV_RATE_100_GBPS;  // That of every port.
  uint16_t mlid = 0;                 // Chosen by the manager.
  size_t members = 0;                // Ports.
};

struct FabricCounts {
  uint64_t rdma_cm_calls = 0;
  uint64_t join_requests = 0;
  uint64_t path_requests = 0;
  uint64_t unrouted_drops = 0;  // Multicast between members, lost because the switch was not yet programmed.
  size_t open_objects = 0;
};

struct World;

class Fabric {
 public:
  static constexpr uint8_t kBroadcastServiceLevel = 2;  // What rdma_cm's groups inherit.
  static constexpr uint8_t kPathServiceLevel = 5;

  Fabric();
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  ~Fabric();

  Hca add_hca(const HcaOptions& options = {});

  // Each misuse that real hardware would punish with a hang, a corruption or a silent loss. Tests expect none.
  std::vector<std::string> violations() const;
  FabricCounts counts() const;

  // ---- The subnet manager. Each network has its own, and these apply to all.

  void set_routing_delay(Duration delay);  // From answering a join until the switch forwards for it.
  void set_mlid_capacity(size_t groups);
  void set_groups_per_port(size_t groups);
  void set_silent(bool silent);  // rdma_cm joins then get no event at all, and umad requests time out.

  // It forgets every group, and hands out other MLIDs from now on. A standby that takes over has another LID.
  enum class Restart { kWithReregister, kWithSmChangeOnly, kUnannounced };
  void restart_manager(Restart how);

  // On network 0. A group made here outlives its members, like one in a partition file.
  void create_group(const Gid& mgid, const GroupRecord& record);
  std::optional<GroupRecord> group(const Gid& mgid) const;

 private:
  std::unique_ptr<World> world_;
};

}  // namespace fanfare::fake
