#include "transport/xdp/preflight.h"

#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <numeric>

#include "config/effective.h"
#include "transport/net/socket.h"
#include "transport/xdp/child_interfaces.h"
#include "transport/xdp/mode.h"
#include "transport/xdp/open.h"
#include "transport/xdp/program.h"
#include "transport/xdp/queue.h"

namespace fanfare::xdp {
namespace {

// The first kernel to attach XDP programs by a link.
constexpr const char* kOldestKernel = "5.9";

}  // namespace

Error refusal(const std::string& what, int error) {
  std::string text = what + ": " + net::explain(error);
  if (error == EPERM || error == EACCES) {
    text +=
        "; XDP needs CAP_NET_RAW, CAP_NET_ADMIN, CAP_BPF and CAP_PERFMON, outside any user namespace: run as root, or "
        "`setcap cap_net_raw,cap_net_admin,cap_bpf,cap_perfmon,cap_ipc_lock+ep PROGRAM`";
  } else if (error == EAFNOSUPPORT || error == ENOSYS) {
    text +=
        "; use a kernel built with CONFIG_XDP_SOCKETS and CONFIG_BPF_SYSCALL, add AF_XDP to the service's "
        "RestrictAddressFamilies, or use `transport: udp`";
  }
  return Error{text};
}

void check_kernel() {
  utsname system{};
  uname(&system);
  if (strverscmp(system.release, kOldestKernel) >= 0) return;
  throw Error(std::string{"XDP needs Linux "} + kOldestKernel + " or later, and this is " + system.release +
              "; upgrade the kernel, or use `transport: udp`");
}

void check_frame_size(const RailConfig& rail) {
  const uint32_t packet_size = effective_packet_size(rail);
  if (packet_size <= Queue::kMaxPacketBytes) return;
  throw Error("packet_size " + std::to_string(packet_size) + " does not fit an XDP frame; set it to " +
              std::to_string(Queue::kMaxPacketBytes) + " or less on every host");
}

Card check_card(const RailConfig& rail, const net::Interface& interface) {
  if (!interface.ethernet) {
    throw Error("XDP needs an Ethernet interface, and " + interface.name +
                " is not one; set the rail's `interface` to a card, or use `transport: udp`");
  }
  if (const std::string why = net::why_too_large(interface, effective_packet_size(rail)); !why.empty())
    throw Error(why);
  Card card = examine_card(interface);
  if (!card.master.empty()) {
    throw Error(interface.name + " is a member of " + card.master +
                ", whose packets an XDP program there would take; set the rail's `interface` to " + card.master);
  }
  // netif_get_rxqueue warns of a frame from a queue that the device lacks, unless the device has only one.
  if (card.widest_member && card.queues > 1 && card.widest_member->queues > card.queues) {
    const std::string& member = card.widest_member->name;
    const std::string needed = std::to_string(card.widest_member->queues);
    const std::string limit = std::to_string(card.queues);
    throw Error(member + " has " + needed + " receive queues and " + interface.name + " only " + limit +
                ", so XDP there would set off a kernel warning; run `ethtool -L " + member + " combined " + limit +
                "`, or create " + interface.name + " with `numrxqueues " + needed +
                "`, which for a bond is also the bonding module's `tx_queues`");
  }
  return card;
}

std::vector<int> queues_to_serve(const RailConfig& rail, const net::Interface& interface, const Card& card) {
  const int count = std::min(card.queues, Program::kMaxQueues);
  for (const int queue : rail.queues) {
    if (queue >= 0 && queue < count) continue;
    throw Error(interface.name + " has no receive queue " + std::to_string(queue) + "; choose `queues` from 0 to " +
                std::to_string(count - 1) + ", or add queues with `ethtool -L " + interface.name + "`");
  }
  if (!rail.queues.empty()) return rail.queues;
  std::vector<int> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<std::string> find_problems(const RailConfig& rail) {
  std::vector<std::string> problems;
  const auto passes = [&](const auto& check) {
    try {
      check();
      return true;
    } catch (const Error& error) {
      problems.emplace_back(error.what());
      return false;
    }
  };

  passes(check_kernel);
  if (!passes([&] { check_frame_size(rail); })) return problems;
  net::Interface interface;
  Card card;
  if (!passes([&] { card = check_card(rail, interface = net::require_interface(rail)); })) return problems;
  ModeChoice mode;
  if (!passes([&] { mode = choose_mode(rail, interface, card); })) return problems;
  passes([&] { Program::rehearse(interface, mode); });
  passes(ChildInterfaces::rehearse);
  passes([&] {
    std::vector<std::unique_ptr<Queue>> held;  // All at once, as locked memory must allow.
    for (const int queue : queues_to_serve(rail, interface, card)) {
      held.push_back(Queue::rehearse(rail, interface, card, {.index = queue, .sends = held.empty(), .mode = mode}));
    }
  });
  return problems;
}

}  // namespace fanfare::xdp
