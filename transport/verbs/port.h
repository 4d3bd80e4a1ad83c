// Finding and opening the HCA port that a rail names. Control side only.
#pragma once

#include <fanfare/config.h>

#include <vector>

#include "transport/verbs/handles.h"

namespace fanfare::verbs {

using Context = Handle<ibv_context, ibv_close_device>;

std::vector<std::string> device_names();

// Null, with errno set, if there is no such device or it cannot be opened.
Context open_device(const std::string& name);

std::vector<ibv_gid_entry> gid_table(ibv_context* context, uint8_t port);

// Empty on InfiniBand, and where this network namespace has no interface with the entry's index.
std::string interface_of(const ibv_gid_entry& entry);

// In host order.
constexpr bool is_link_local(uint32_t ipv4) { return ipv4 >> 16 == 0xa9fe; }

inline bool names_interface(const RailConfig& rail) { return !rail.interface.empty() || !rail.subnet.empty(); }

// -1 if unknown.
int numa_node(const ibv_device& device);

bool has_ud_multicast(const ibv_device& device, const ibv_device_attr& limits);
std::string no_multicast_text(const std::string& device);

// What tells one port from another. With rdma_cm the kernel says; otherwise the configuration does.
struct PortChoice {
  std::string device;
  uint8_t number = 1;
  std::optional<uint16_t> pkey_index;
  std::optional<uint32_t> ipv4;  // In host order. On RoCE it selects the GID.
  std::string former_interface;  // Of the rail's last link. A network that was added since does not unsettle it.
};

// An active port, as it was when last queried.
struct Port {
  std::string name() const { return device + "/" + std::to_string(number); }
  bool infiniband() const { return attributes.link_layer != IBV_LINK_LAYER_ETHERNET; }
  uint32_t mtu() const { return mtu_bytes(attributes.active_mtu); }

  std::string device;
  uint8_t number = 1;
  ibv_port_attr attributes{};
  ibv_gid_entry gid{};
  uint16_t pkey = 0xffff;
  uint16_t pkey_index = 0;
  uint16_t management_pkey_index = 0;  // For requests to the subnet administrator.
  uint8_t service_level = 0;           // For unicast, where no path record gives one.
  uint32_t max_groups = 0;
  uint32_t max_members_per_group = 0;
  uint32_t max_queue_depth = 0;
  int numa_node = -1;
  bool in_sysfs = false;  // The sysfs entry goes when removal begins, for which Soft-RoCE raises no event.
  ProtectionDomain domain;
  std::vector<std::string> warnings;  // What is amiss without stopping the rail. Memberships reports and clears them.
};

// Opens a context of its own, since each asynchronous event reaches only one reader and librdmacm shares its contexts
// across the process. Throws PortDown or Absent, or Error if the port cannot carry this rail.
Port open_port(const PortChoice& choice, const Config& config, const RailConfig& rail);

// Queries the port again. Throws PortDown if it is down, or is no longer what the queue pair was built for.
void refresh(Port& port);

}  // namespace fanfare::verbs
