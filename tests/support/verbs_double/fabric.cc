#include <fcntl.h>
#include <infiniband/umad_sa.h>

#include <algorithm>

#include "tests/support/verbs_double/model.h"

namespace fanfare::fake {

void require_non_blocking(int descriptor, const char* what) {
  if ((fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0) world->violation(std::string{"a blocking read of "} + what);
}

Gid HcaState::gid() const {
  if (!infiniband()) return roce_mgid({.ipv4 = ipv4()});
  return {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0x02, 0, 0, 0, 0, 0, 0xfa, static_cast<uint8_t>(number + 1)};
}

bool HcaState::has_gid(const Gid& wanted) const {
  if (infiniband()) return wanted == gid();
  return std::any_of(addresses.begin(), addresses.end(),
                     [&](const HostAddress& address) { return wanted == roce_mgid({.ipv4 = address.ipv4}); });
}

// On RoCE each address has a v1 and then a v2 entry, and the link-local pair comes first.
std::optional<ibv_gid_entry> HcaState::gid_at(uint32_t index) const {
  ibv_gid_entry entry{.gid = std::bit_cast<ibv_gid>(gid()), .gid_index = index, .port_num = 1};
  if (infiniband()) return index == 0 ? std::optional{entry} : std::nullopt;
  const size_t address = (index - first_ipv4_gid) / 2;
  if (!up || (index >= 2 && address >= addresses.size())) return {};
  entry.gid = std::bit_cast<ibv_gid>(index < 2 ? Gid{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 2}
                                               : roce_mgid({.ipv4 = addresses[address].ipv4}));
  entry.gid_type = index % 2 == 0 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
  entry.ndev_ifindex = interface_index(index < 2 ? 0 : addresses[address].vlan);
  if (index >= 2 && addresses[address].foreign) ++entry.ndev_ifindex;
  return entry;
}

std::optional<uint16_t> HcaState::pkey_index(uint16_t pkey) const {
  for (size_t index = 0; index < options.pkeys.size(); ++index) {
    if (same_partition(options.pkeys[index], pkey)) return static_cast<uint16_t>(index);
  }
  return {};
}

void HcaState::raise(ibv_event_type type) const {
  for (const Context* context : contexts) {
    if (!context->dead) context->events->post({.element = {.port_num = 1}, .event_type = type});
  }
}

uint16_t World::free_mlid(int network) const {
  std::set<uint16_t> taken;
  for (const auto& [key, group] : groups) {
    if (key.first == network) taken.insert(group.record.mlid);
  }
  if (taken.size() >= mlid_capacity) return 0;
  uint16_t mlid = first_mlid;
  while (taken.contains(mlid)) ++mlid;
  return mlid;
}

int World::join(const HcaState& port, const Gid& mgid, GroupRecord& terms, bool exact_mtu) {
  if (mgid[0] != 0xff || !port.pkey_index(terms.pkey)) return UMAD_SA_STATUS_REQ_INVALID;
  if (!exact_mtu) terms.mtu = port.options.mtu;
  const GroupKey key{port.options.network, mgid};
  const auto is_another_membership = [&](const auto& group) {
    return group.first != key && group.second.routed_from.contains(&port);
  };
  if (static_cast<size_t>(std::count_if(groups.begin(), groups.end(), is_another_membership)) >= groups_per_port) {
    return UMAD_SA_STATUS_NO_RESOURCES;
  }
  if (!groups.contains(key)) {
    terms.mlid = free_mlid(key.first);
    if (terms.mlid == 0) return UMAD_SA_STATUS_NO_RESOURCES;
    groups[key].record = terms;
  }
  FabricGroup& group = groups.at(key);
  const GroupRecord& record = group.record;
  if (record.qkey != terms.qkey || record.service_level != terms.service_level ||
      record.traffic_class != terms.traffic_class || !same_partition(record.pkey, terms.pkey) ||
      record.mtu > port.options.mtu || (exact_mtu && record.mtu != terms.mtu)) {
    return UMAD_SA_STATUS_REQ_INVALID;
  }
  group.routed_from.try_emplace(&port, Clock::now() + routing_delay);
  terms = record;
  return UMAD_SA_STATUS_SUCCESS;
}

// There is no count: one leave ends the whole port's membership.
int World::leave(const HcaState& port, const Gid& mgid) {
  const auto group = groups.find({port.options.network, mgid});
  if (group == groups.end() || group->second.routed_from.erase(&port) == 0) return UMAD_SA_STATUS_REQ_INVALID;
  if (group->second.routed_from.empty() && !group->second.permanent) groups.erase(group);
  return UMAD_SA_STATUS_SUCCESS;
}

namespace {

void drop_memberships(HcaState& hca) {
  if (!hca.infiniband()) return;
  cancel_cm_joins(hca, -ENETRESET);
  for (auto next = world->groups.begin(); next != world->groups.end();) world->leave(hca, Gid{next++->first.second});
}

}  // namespace

RailConfig Hca::rail(JoinMethod join) const {
  RailConfig rail{.transport = TransportKind::kVerbs, .join = join, .receive_queue = 512};
  if (join == JoinMethod::kRdmaCm) {
    rail.interface = state_->interface();
  } else {
    rail.device = state_->device.name;
  }
  return rail;
}

HcaCounts Hca::counts() const {
  const Lock lock;
  HcaCounts counts = state_->counts;
  counts.igmp_groups = state_->igmp.size();
  for (const QueuePair* pair : state_->queue_pairs) {
    counts.attached_groups += pair->steered.size();
    counts.unlocked_queue_pairs += static_cast<Domain*>(pair->pd)->parent != nullptr ? 1 : 0;
  }
  return counts;
}

void Hca::set_link(bool up) const {
  const Lock lock;
  state_->up = up;
  if (!state_->infiniband()) state_->raise(IBV_EVENT_GID_CHANGE);
  state_->raise(up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
  if (!up) drop_memberships(*state_);
}

void Hca::set_present(bool present) const {
  const Lock lock;
  state_->present = state_->up = present;
  if (present) return;
  state_->raise(IBV_EVENT_DEVICE_FATAL);
  for (Context* context : state_->contexts) context->dead = true;
  kill_cm_ids(*state_, RDMA_CM_EVENT_DEVICE_REMOVAL);
  drop_memberships(*state_);
}

void Hca::change_lid() const {
  const Lock lock;
  state_->lid = world->next_lid++;
  state_->raise(IBV_EVENT_LID_CHANGE);
  drop_memberships(*state_);
}

void Hca::set_pkeys(const std::vector<uint16_t>& pkeys) const {
  const Lock lock;
  const auto before = state_->pkey_index(state_->options.interface_pkey);
  state_->options.pkeys = pkeys;
  state_->raise(IBV_EVENT_PKEY_CHANGE);
  if (state_->pkey_index(state_->options.interface_pkey) != before) cancel_cm_joins(*state_, -ENETRESET);
}

void Hca::add_vlan(int vlan) const {
  const Lock lock;
  state_->options.vlans.push_back(vlan);
  state_->addresses.push_back({vlan, state_->ipv4(vlan)});
  state_->raise(IBV_EVENT_GID_CHANGE);
}

void Hca::move_gids() const {
  const Lock lock;
  state_->first_ipv4_gid += 2;
  state_->raise(IBV_EVENT_GID_CHANGE);
}

void Hca::fail_over_bond() const {
  const Lock lock;
  kill_cm_ids(*state_, RDMA_CM_EVENT_ADDR_CHANGE);
}

void Hca::cancel_joins(int status) const {
  const Lock lock;
  cancel_cm_joins(*state_, status);
}

void Hca::break_queue_pairs() const {
  const Lock lock;
  for (QueuePair* pair : state_->queue_pairs) enter_error_state(*pair);
}

void Hca::fail_next_send() const {
  const Lock lock;
  state_->fail_next_send = true;
}

void Hca::stall_sends(bool stalled) const {
  const Lock lock;
  state_->stalled = stalled;
  for (QueuePair* pair : state_->queue_pairs) execute_sends(*pair);
}

void Hca::hold_look_ups(bool held) const {
  const Lock lock;
  state_->look_ups_held = held;
}

void Hca::drop_everything(bool dropping) const {
  const Lock lock;
  state_->dropping = dropping;
}

Fabric::Fabric() : world_(std::make_unique<World>()) {
  const Lock lock;
  world = world_.get();
}

Fabric::~Fabric() {
  const Lock lock;
  world = nullptr;
}

Hca Fabric::add_hca(const HcaOptions& options) {
  const Lock lock;
  HcaState& hca = world_->hcas.emplace_back();
  hca.options = options;
  hca.number = static_cast<int>(world_->hcas.size()) - 1;
  if (options.foreign_address) hca.addresses.push_back({0, 0xac11'0002, true});
  if (options.link_local_address) hca.addresses.push_back({0, 0xa9fe'0000 | (hca.number + 1)});
  if (options.own_address) hca.addresses.push_back({0, hca.ipv4()});
  for (const int vlan : options.vlans) hca.addresses.push_back({vlan, hca.ipv4(vlan)});
  hca.lid = hca.infiniband() ? world_->next_lid++ : uint16_t{0};
  hca.device.transport_type = options.link == Link::kIwarp ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
  ("hca" + std::to_string(hca.number)).copy(hca.device.name, sizeof hca.device.name - 1);
  hca.shared_context.device = &hca.device;
  return Hca{hca};
}

std::vector<std::string> Fabric::violations() const {
  const Lock lock;
  return world_->violations;
}

FabricCounts Fabric::counts() const {
  const Lock lock;
  FabricCounts counts = world_->counts;
  counts.open_objects = Object::alive;
  for (const HcaState& hca : world_->hcas) counts.open_objects += hca.contexts.size();
  return counts;
}

void Fabric::set_routing_delay(Duration delay) {
  const Lock lock;
  world_->routing_delay = delay;
}

void Fabric::set_mlid_capacity(size_t groups) {
  const Lock lock;
  world_->mlid_capacity = groups;
}

void Fabric::set_groups_per_port(size_t groups) {
  const Lock lock;
  world_->groups_per_port = groups;
}

void Fabric::set_silent(bool silent) {
  const Lock lock;
  world_->silent = silent;
}

void Fabric::restart_manager(Restart how) {
  const Lock lock;
  world_->groups.clear();
  world_->first_mlid += 0x400;
  if (how != Restart::kWithReregister) ++world_->manager_lid;
  for (HcaState& hca : world_->hcas) {
    if (!hca.infiniband() || how == Restart::kUnannounced) continue;
    hca.raise(how == Restart::kWithReregister ? IBV_EVENT_CLIENT_REREGISTER : IBV_EVENT_SM_CHANGE);
    if (how == Restart::kWithReregister) cancel_cm_joins(hca, -ENETRESET);
  }
}

void Fabric::create_group(const Gid& mgid, const GroupRecord& record) {
  const Lock lock;
  FabricGroup group{record, true, {}};
  group.record.mlid = world_->free_mlid(0);
  world_->groups[{0, mgid}] = group;
}

std::optional<GroupRecord> Fabric::group(const Gid& mgid) const {
  const Lock lock;
  const auto group = world_->groups.find({0, mgid});
  if (group == world_->groups.end()) return {};
  GroupRecord record = group->second.record;
  record.members = group->second.routed_from.size();
  return record;
}

}  // namespace fanfare::fake
