#include <iostream>

#include "config/effective.h"
#include "config/text.h"
#include "tools/cli/command_line.h"
#include "tools/cli/stop.h"
#include "tools/cli/table.h"
#include "tools/doctor/commands.h"
#include "tools/doctor/direct_check.h"
#include "tools/doctor/host_checks.h"
#include "tools/doctor/kernel_check.h"
#include "tools/doctor/peer_check.h"

namespace fanfare::cli {
namespace {

using namespace std::chrono_literals;
using doctor::Findings;
using doctor::Verdict;

std::string counted(size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string cure_for_solitude(const Config& config) {
  for (const RailConfig& rail : config.rails) {
    if (rail.peers.empty()) continue;
    return "check that `peers` lists their hosts, and that UDP ports " + effective_unicast_port(rail) + " are open";
  }
  return "check that the network carries multicast. If it cannot, list the hosts in a UDP rail's `peers`";
}

void print(const std::string& title, const Findings& findings, Findings& all) {
  constexpr std::array kLabels{"ok     ", "warning", "PROBLEM"};
  Table rows;
  for (const doctor::Finding& finding : findings) {
    rows.push_back({kLabels.at(static_cast<size_t>(finding.verdict)), printable(finding.text)});
    all.push_back(finding);
  }
  std::cout << printable(title) << '\n' << format_table(rows, "  ");
}

}  // namespace

int run_doctor(const std::vector<std::string>& args) {
  ConfigFile file;
  uint64_t peers = 0;
  std::chrono::nanoseconds timeout = 5s;
  CommandLine line{"doctor",
                   "Checks a configuration against this host, and gives the cure for each problem. Run on two hosts at "
                   "once, it also tests multicast out and unicast back on every rail.",
                   "fanfare doctor --config site.yaml --peers 1 --timeout 60s"};
  line.config(file);
  line.number("peers", peers, 0, "fail unless this many other doctors answer (default 0)");
  line.duration("timeout", timeout, "how long to wait for them (default 5s)");
  if (!line.parse(args)) return kDone;

  // All are open at once, as in a node, because they share the locked-memory limit.
  std::vector<doctor::RailUnderTest> rails;
  bool any_open = false;
  for (const RailConfig& settings : effective_rails(file.config)) {
    doctor::RailUnderTest& rail = rails.emplace_back();
    rail.packet_size = effective_packet_size(settings);
    rail.transport = doctor::open_and_check(file.config, settings, rail.findings);
    if (rail.transport) doctor::check_direct_queues(file.config, settings, rail.findings);
    any_open = any_open || rail.transport != nullptr;
  }
  std::vector<doctor::KernelCheck> kernel_checks(rails.begin(), rails.end());
  doctor::PeerCheck check{file.config, rails};
  const size_t heard = any_open ? check.run(std::max<uint64_t>(peers, 1), timeout, interrupted) : 0;
  for (doctor::KernelCheck& kernel_check : kernel_checks) kernel_check.finish(file.config);

  Findings all;
  for (size_t i = 0; i < rails.size(); ++i) {
    print("rail " + std::to_string(i) + (rails[i].transport ? ", " + rails[i].transport->name() : ""),
          rails[i].findings, all);
  }
  if (const Findings stated = check.problems_of_nodes(); !stated.empty()) print("running nodes", stated, all);
  if (heard < peers) {
    const std::string text = "heard " + counted(heard, "other doctor") + " of " + std::to_string(peers) +
                             ". Run them at once with the same file, and " + cure_for_solitude(file.config);
    print("peers", {{Verdict::kProblem, text}}, all);
  } else if (heard == 0 && any_open) {
    std::cout << "No other doctor was heard. To test the network too, run this on two hosts at once.\n";
  }
  const size_t problems = count(all, Verdict::kProblem);
  std::cout << counted(problems, "problem") << ", " << counted(count(all, Verdict::kWarning), "warning") << '\n';
  return problems == 0 ? kDone : kFailed;
}

}  // namespace fanfare::cli
