#include "tools/demo/demo.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <iostream>
#include <random>
#include <system_error>

#include "config/units.h"
#include "tools/cli/command_line.h"
#include "tools/cli/console.h"
#include "tools/cli/stop.h"
#include "tools/cli/table.h"
#include "tools/demo/roles.h"
#include "transport/descriptor.h"

namespace fanfare::cli {
namespace {

using demo::Outcome;
using demo::Plan;

// A role in a process of its own, which dies with this one.
class Process {
 public:
  Process(std::string name, Outcome (*role)(const Plan&), const Plan& plan) : name_(std::move(name)) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
    report_ = Descriptor{ends[0]};
    const Descriptor writing_end{ends[1]};
    pid_ = fork();
    if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start the " + name_);
    if (pid_ > 0) return;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      const Outcome outcome = role(plan);
      _exit(write(writing_end.get(), &outcome, sizeof outcome) == sizeof outcome ? kDone : kFailed);
    } catch (const std::exception& error) {
      say(name_ + ": " + error.what());
      _exit(kFailed);
    }
  }

  const std::string& name() const { return name_; }

  // Waits for it to end, passing on a Ctrl-C that reached only this process.
  Outcome finish() const {
    Outcome outcome;
    ssize_t size = 0;
    while ((size = read(report_.get(), &outcome, sizeof outcome)) < 0 && errno == EINTR) kill(pid_, SIGINT);
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
    if (size != sizeof outcome) throw Error("the demo failed: the " + name_ + " process ended without a result");
    return outcome;
  }

 private:
  std::string name_;
  pid_t pid_ = -1;
  Descriptor report_;
};

// A domain of its own keeps it apart from other demos, and without shared memory every message crosses a socket.
Config private_config(uint64_t seed) {
  Config config;
  config.domain = "demo-" + format_hex(seed, 16).substr(2);
  config.shared_memory = false;
  config.topics.push_back({.timestamps = true});
  return config;
}

std::string microseconds(Duration latency) { return std::to_string((latency.count() + 500) / 1000); }

void print_table(const std::vector<Process>& processes, const std::vector<Outcome>& outcomes) {
  Table table{{"", "sent", "packets", "dropped", "repaired", "delivered", "p50", "p99", "p99.9"}};
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const Outcome& outcome = outcomes[i];
    const std::string messages = std::to_string(outcome.messages);
    table.push_back({processes[i].name(), i == 0 ? messages : "", std::to_string(outcome.packets),
                     std::to_string(outcome.dropped), std::to_string(outcome.repairs)});
    if (i == 0) continue;
    table.back().insert(table.back().end(), {messages, microseconds(outcome.median), microseconds(outcome.p99),
                                             microseconds(outcome.p999)});
  }
  std::cout << format_table(table, "  ", 1)
            << "\nSent and delivered count messages; dropped and repaired count packets.\n"
               "Latency is in microseconds from publish to handler, with repairs and wake-ups.\n\n";
}

int judge(const std::vector<Outcome>& outcomes) {
  const Outcome& sent = outcomes.front();
  for (size_t i = 1; i < outcomes.size(); ++i) {
    const Outcome& got = outcomes[i];
    if (got.messages != sent.messages || got.wrong != 0) {
      std::cout << "FAILED: subscriber " << i << " got " << got.messages << " of " << sent.messages << " messages; "
                << got.lost << " were reported lost and " << got.wrong << " were wrong.\n";
      return got.wrong == 0 && got.messages + got.lost == sent.messages ? kLoss : kFailed;
    }
  }
  const bool repaired =
      std::any_of(outcomes.begin() + 1, outcomes.end(), [](const auto& got) { return got.repairs > 0; });
  if (!repaired && !interrupted()) {
    std::cout << "FAILED: nothing was repaired, so nothing was shown. Raise --loss or --messages.\n";
    return kFailed;
  }
  std::cout << (interrupted() ? "Interrupted" : "OK") << ": each subscriber verified all " << sent.bytes
            << " bytes, in order. Nothing was lost.\n";
  return kDone;
}

}  // namespace

int run_demo(const std::vector<std::string>& args) {
  Plan plan{.messages = 10'000, .rate = 5000};
  uint64_t percent = 5;
  CommandLine line{"demo",
                   "Runs a publisher and three subscribers as processes on loopback, drops packets between them,\n"
                   "and verifies every byte. It needs no hardware, privilege or configuration.",
                   "fanfare demo --loss 20"};
  line.option("loss", "PERCENT", "how many packets each process drops, up to 50 (default 5)",
              [&](const std::string& text) { percent = parse_integer(text, 0, 50); });
  line.option("messages", "N", "how many to publish (default 10000)",
              [&](const std::string& text) { plan.messages = parse_integer(text, 1, 10'000'000); });
  line.number("rate", plan.rate, 1, "messages a second (default 5000)");
  if (!line.parse(args)) return kDone;

  std::random_device entropy;
  plan.seed = std::uniform_int_distribution<uint64_t>{}(entropy);
  plan.config = private_config(plan.seed);
  plan.loss = static_cast<double>(percent) / 100;
  std::cout << "One publisher and three subscribers, as processes, over UDP multicast on loopback.\nEach drops "
            << percent << "% of the packets that reach it.\n\n"
            << std::flush;

  std::vector<Process> processes;
  processes.emplace_back("publisher", demo::publish, plan);
  for (size_t i = 1; i <= demo::kSubscribers; ++i) {
    ++plan.seed;
    processes.emplace_back("subscriber " + std::to_string(i), demo::subscribe, plan);
  }
  std::vector<Outcome> outcomes;
  outcomes.reserve(processes.size());
  for (const Process& process : processes) outcomes.push_back(process.finish());

  print_table(processes, outcomes);
  return judge(outcomes);
}

}  // namespace fanfare::cli
