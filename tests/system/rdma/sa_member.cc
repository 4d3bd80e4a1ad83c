// The transport's subnet-administrator client by itself, for ibsim, which has management datagrams but no verbs.
//
//   sa_member LOCK_DIRECTORY QKEY PACKET_SIZE GROUPS [LID]
//
// It joins groups 1 to GROUPS and tells each result, after the path to LID. SIGHUP stands for the event that asks a
// port to register again. After SIGTERM it leaves.
#include <endian.h>
#include <infiniband/umad.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <thread>

#include "transport/verbs/joiner.h"
#include "transport/verbs/sa_client.h"

namespace fanfare::verbs {
namespace {

volatile std::sig_atomic_t last_signal = SIGHUP;

Port simulated_port() {
  umad_port_t found{};
  if (umad_get_port(nullptr, 0, &found) != 0) throw Error("no port: run this under ibsim-run");
  Port port{.device = found.ca_name, .number = static_cast<uint8_t>(found.portnum)};
  port.attributes.state = IBV_PORT_ACTIVE;
  port.attributes.active_mtu = IBV_MTU_2048;
  port.attributes.sm_lid = static_cast<uint16_t>(found.sm_lid);
  port.gid.gid.global = {found.gid_prefix, found.port_guid};
  umad_release_port(&found);
  return port;
}

void tell(const JoinResult& result) {
  if (result.outcome != JoinResult::Outcome::kJoined) {
    const bool key = result.outcome == JoinResult::Outcome::kKeyMismatch;
    std::cerr << (key ? "key mismatch: " : "refused: ") + result.reason + "\n";
    return;
  }
  std::cerr << "joined " + to_string(from_verbs(result.address.grh.dgid)) + " " + hex(result.address.dlid) + "\n";
}

void run(const std::vector<std::string>& args) {
  const auto number = [&](size_t index) { return static_cast<uint32_t>(std::stoul(args.at(index), nullptr, 0)); };
  const Config config{.qkey = number(1), .shared_memory_directory = args.at(0)};
  const RailConfig rail{.transport = TransportKind::kVerbs, .packet_size = number(2)};
  const Port port = simulated_port();
  if (args.size() > 4) {
    SaClient client{port};
    const ibv_path_record by_lid = client.path_to(static_cast<uint16_t>(number(4)), {}).value();
    const ibv_path_record by_gid = client.path_to(0, from_verbs(by_lid.dgid)).value();
    std::cerr << "path to " + to_string(from_verbs(by_lid.dgid)) + " " + std::to_string(be16toh(by_gid.dlid)) + "\n";
  }

  const std::unique_ptr<Joiner> joiner = make_sa_joiner(port, config, rail);
  for (; last_signal != SIGTERM; std::this_thread::sleep_for(std::chrono::milliseconds{2})) {
    if (last_signal == SIGHUP) {
      last_signal = 0;
      for (uint32_t index = 1; index <= number(3); ++index) joiner->join({index, 0, 0x7e57}, Membership::kReceive);
    }
    std::vector<JoinResult> results;
    joiner->poll(Clock::now(), results);
    for (const JoinResult& result : results) tell(result);
  }
}

}  // namespace
}  // namespace fanfare::verbs

int main(int argc, char** argv) {
  alarm(600);
  for (const int number : {SIGHUP, SIGTERM})
    std::signal(number, [](int caught) { fanfare::verbs::last_signal = caught; });
  fanfare::verbs::run({argv + 1, argv + argc});
}
