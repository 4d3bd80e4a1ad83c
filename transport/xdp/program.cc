#include "transport/xdp/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/if_link.h>

#include <array>
#include <cerrno>
#include <set>
#include <string_view>

#include "config/limits.h"
#include "transport/close_on_fork.h"
#include "transport/xdp/bytecode.h"
#include "transport/xdp/preflight.h"

namespace fanfare::xdp {
namespace {

// The number changes with the layout of the maps.
constexpr const char* kProgramName = "fanfare_1";
constexpr uint32_t kMaxClaims = 4 * limits::kGroups;

Descriptor checked(int descriptor, const std::string& what) {
  if (descriptor < 0) throw refusal(what, -descriptor);
  return Descriptor{descriptor};
}

template <typename Key, typename Value>
Descriptor create_map(bpf_map_type type, const char* name, uint32_t entries, uint32_t flags = 0) {
  const bpf_map_create_opts options{.sz = sizeof options, .map_flags = flags};
  return checked(bpf_map_create(type, name, sizeof(Key), sizeof(Value), entries, &options), "cannot create a BPF map");
}

template <typename Key, typename Value>
void update(const Descriptor& map, const Key& key, const Value& value) {
  const int result = bpf_map_update_elem(map.get(), &key, &value, BPF_ANY);
  if (result < 0) throw refusal("cannot update a BPF map", -result);
}

// Leaves `info` as it is if the kernel will not say.
template <typename Info>
Info describe(const Descriptor& object, Info info = {}) {
  uint32_t size = sizeof info;
  bpf_obj_get_info_by_fd(object.get(), &info, &size);
  return info;
}

Descriptor find_link(uint32_t program_id) {
  for (uint32_t id = 0; bpf_link_get_next_id(id, &id) == 0;) {
    Descriptor link{bpf_link_get_fd_by_id(id)};
    if (link && describe<bpf_link_info>(link).prog_id == program_id) return link;
  }
  return {};
}

}  // namespace

Program::Program(const net::Interface& interface, const ModeChoice& mode, uint16_t owner) : owner_(owner) {
  if (!share(interface, mode)) attach(interface, mode);
}

void Program::rehearse() { Program{0}.load(); }

void Program::rehearse(const net::Interface& interface, const ModeChoice& mode) {
  rehearse();
  Program{0}.share(interface, mode);
}

// Returns false if the interface has no program.
bool Program::share(const net::Interface& interface, const ModeChoice& mode) {
  bpf_xdp_query_opts attached{.sz = sizeof attached};
  if (bpf_xdp_query(interface.index, 0, &attached) != 0 || attached.attach_mode == XDP_ATTACHED_NONE) return false;

  const std::string occupied = interface.name + " already has an XDP program";
  const Descriptor program{bpf_prog_get_fd_by_id(attached.prog_id)};
  if (program.get() == -EPERM) {
    throw Error(occupied + ", so another node may own its queues; stop that node, or give this one other `queues` " +
                "and CAP_SYS_ADMIN, which sharing the program needs");
  }
  std::array<uint32_t, 3> map_ids{};  // In the order of their first use.
  const auto info = describe(
      program, bpf_prog_info{.nr_map_ids = map_ids.size(), .map_ids = reinterpret_cast<uintptr_t>(map_ids.data())});
  if (std::string_view{info.name} == kProgramName) link_ = find_link(attached.prog_id);
  close_on_fork(link_.get());
  if (!link_) {
    throw Error(occupied + " that is not this version of Fanfare's; stop its owner, or remove it with `ip link set " +
                interface.name + " xdp off`");
  }

  native_ = attached.attach_mode == XDP_ATTACHED_DRV;
  if (mode.pinned && native_ == (mode.fastest == XdpMode::kGeneric)) {
    throw Error(occupied + " from another node, in " + (native_ ? "native" : "generic") +
                " mode; give both nodes the same xdp_mode, or start this one first if the other's is auto");
  }
  attached_by_another_ = true;
  const auto open_map = [](uint32_t id) { return checked(bpf_map_get_fd_by_id(id), "cannot share a BPF map"); };
  owners_ = open_map(map_ids[0]);
  claims_ = open_map(map_ids[1]);
  sockets_ = open_map(map_ids[2]);
  return true;
}

Descriptor Program::load() {
  owners_ = create_map<int, uint16_t>(BPF_MAP_TYPE_ARRAY, "fanfare_owners", kMaxQueues);
  claims_ = create_map<Claim, uint32_t>(BPF_MAP_TYPE_HASH, "fanfare_claims", kMaxClaims, BPF_F_NO_PREALLOC);
  sockets_ = create_map<int, int>(BPF_MAP_TYPE_XSKMAP, "fanfare_sockets", kMaxQueues);
  const std::vector<bpf_insn> code = assemble({owners_.get(), claims_.get(), sockets_.get()});
  bpf_prog_load_opts options{.sz = sizeof options, .expected_attach_type = BPF_XDP};
  return checked(bpf_prog_load(BPF_PROG_TYPE_XDP, kProgramName, "", code.data(), code.size(), &options),
                 "cannot load the XDP program");
}

void Program::attach(const net::Interface& interface, const ModeChoice& mode) {
  const Descriptor program = load();
  const auto link = [&](bool native) {
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.flags = native ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE;
    native_ = native;
    link_ = Descriptor{bpf_link_create(program.get(), interface.index, BPF_XDP, &options)};
    close_on_fork(link_.get());
  };
  link(mode.fastest != XdpMode::kGeneric);
  if (!link_ && native_ && !mode.pinned) link(false);
  if (link_) return;

  const int error = -link_.get();
  if (share(interface, mode)) return;  // Another node was starting at the same time.
  if (!native_ || error == EPERM) throw refusal("cannot attach the XDP program to " + interface.name, error);
  throw Error("the driver of " + interface.name + " refuses native XDP: " + net::explain(error) +
              "; set xdp_mode to auto or generic, or try a smaller MTU");
}

int Program::interface_index() const { return static_cast<int>(describe<bpf_link_info>(link_).xdp.ifindex); }

void Program::serve(int queue, int socket) {
  update(owners_, queue, owner_);
  update(sockets_, queue, socket);
}

void Program::claim(net::Endpoint destination, uint32_t longest_ip_packet) {
  update(claims_, Claim{htonl(destination.address), htons(destination.port), owner_}, longest_ip_packet);
}

void Program::release(net::Endpoint destination) {
  const Claim claim{htonl(destination.address), htons(destination.port), owner_};
  bpf_map_delete_elem(claims_.get(), &claim);
}

// A node calls `claim` only after `serve`, so reading the owners last cannot mistake a new node's claims for stale
// ones.
void Program::forget_stale_claims() {
  std::vector<Claim> claims;
  for (Claim next; bpf_map_get_next_key(claims_.get(), claims.empty() ? nullptr : &claims.back(), &next) == 0;) {
    claims.push_back(next);
  }
  if (claims.empty()) return;
  std::set<uint16_t> owners;
  for (int queue = 0; queue < kMaxQueues; ++queue) {
    uint16_t owner = 0;
    if (bpf_map_lookup_elem(owners_.get(), &queue, &owner) == 0 && owner != owner_) owners.insert(owner);
  }
  for (const Claim& claim : claims) {
    if (!owners.contains(claim.owner)) bpf_map_delete_elem(claims_.get(), &claim);
  }
}

}  // namespace fanfare::xdp
