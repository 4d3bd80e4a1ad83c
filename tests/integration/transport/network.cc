#include "tests/integration/transport/network.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <utility>

#include "config/effective.h"
#include "transport/open.h"

namespace fanfare::test {
namespace {

// An ordinary user needs a user namespace first. The kernel gives one only to a process with a single thread, so this
// happens before `main`. Root stays as it is, because only the real root may load an XDP program.
[[gnu::constructor]] void become_root_of_a_user_namespace() {
  const std::string user = std::to_string(geteuid());
  const std::string group = std::to_string(getegid());
  if (user == "0" || unshare(CLONE_NEWUSER) != 0) return;
  std::ofstream{"/proc/self/setgroups"} << "deny";
  std::ofstream{"/proc/self/uid_map"} << "0 " + user + " 1";
  std::ofstream{"/proc/self/gid_map"} << "0 " + group + " 1";
}

}  // namespace

std::string shell(const std::string& command) {
  const std::string script = "PATH=$PATH:/usr/sbin:/sbin; set -e; exec 2>&1; " + command;
  FILE* const pipe = popen(script.c_str(), "r");  // NOLINT(cert-env33-c): the commands are the tests' own.
  if (pipe == nullptr) throw std::runtime_error("cannot start a shell");
  std::string output;
  for (int next = fgetc(pipe); next != EOF; next = fgetc(pipe)) output += static_cast<char>(next);
  const int status = pclose(pipe);
  if (WEXITSTATUS(status) == 127) throw Unavailable("a tool is missing: " + output);
  if (status != 0) throw std::runtime_error("`" + command + "` failed: " + output);
  return output;
}

Namespace::Namespace() {
  if (unshare(CLONE_NEWNET) != 0) throw Unavailable("this user may not create a network namespace");
  handle_ = Descriptor{::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)};
}

void Namespace::enter() const {
  if (setns(handle_.get(), CLONE_NEWNET) != 0) throw std::runtime_error("cannot enter a network namespace");
}

std::string Namespace::path() const {
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(handle_.get());
}

LoopbackFabric::LoopbackFabric(RailConfig rail) : rail_(std::move(rail)) { shell("ip link set lo up"); }

std::unique_ptr<Transport> LoopbackFabric::open(int /*host*/, const Config& config) {
  return open_transport(config, rail_);
}

uint32_t LoopbackFabric::packet_size() const { return effective_packet_size(rail_); }

VethFabric::VethFabric(Options options) : options_(std::move(options)) {
  run_on_switch("ip link add switch up type bridge mcast_snooping 0");
  for (int host = 0; host < kHosts; ++host) {
    if (rail(host).interface.empty() && rail(host).subnet.empty()) rail(host).interface = "eth0";
    VethFabric::set_present(host, true);
  }
}

std::unique_ptr<Transport> VethFabric::open(int host, const Config& config) {
  enter(host);
  return open_transport(config, rail(host));
}

uint32_t VethFabric::packet_size() const { return effective_packet_size(options_.rails[0]); }

// Asking for a link's state makes the kernel act on a change of carrier now, and not up to a second later.
void VethFabric::set_link(int host, bool up) {
  run(host, up ? "ip link set eth0 up; ip link show eth0" : "ip link set eth0 down");
  run_on_switch("ip link show port" + std::to_string(host) + "; ip link show switch");
}

void VethFabric::set_present(int host, bool present) {
  const std::string port = "port" + std::to_string(host);
  if (!present) {
    run_on_switch("ip link delete " + port);
    return;
  }
  const std::string number = std::to_string(host + 1);
  const std::string queues = std::to_string(options_.queues);
  const std::string shape = " mtu " + std::to_string(std::max(1500U, packet_size() + 28)) + " numrxqueues " + queues +
                            " numtxqueues " + queues;
  const auto offloads = [&](const std::string& link) {
    return options_.offloads ? "" : "; ethtool -K " + link + " tx off";
  };
  run_on_switch("ip link add " + port + shape + " up master switch type veth peer name eth0 address 02:00:00:00:00:0" +
                number + shape + " netns " + hosts_.at(host).path() + offloads(port));
  run(host, "ip link set lo up; ip address add 10.77.0." + number + "/24 dev eth0" + offloads("eth0"));
  VethFabric::set_link(host, true);
}

std::string VethFabric::run(int host, const std::string& command) {
  hosts_.at(host).enter();
  return shell(command);
}

std::string VethFabric::run_on_switch(const std::string& command) {
  switch_.enter();
  return shell(command);
}

VethFabric::Options everywhere(const RailConfig& rail) { return {.rails = {rail, rail, rail}}; }

// The kernel looks at a caller's privileges before it looks for the object.
void require_xdp() {
  bpf_attr request{};
  if (syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &request, sizeof request) < 0 && errno != ENOENT) {
    throw Unavailable("XDP needs root, outside any user namespace");
  }
}

std::string VethTest::refusal(int host) {
  try {
    close(open(host));
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

uint64_t VethTest::statistic(int host, const std::string& name) {
  const std::string table = veth().run(host, "nstat --ignore --noupdate --zeros " + name);
  return std::stoull(table.substr(table.find(name) + name.size()));
}

}  // namespace fanfare::test
