// `fanfare qualify`: the order of the steps, their time limits, and what is said on the way.
#include "tools/qualify/qualify.h"

#include <iostream>
#include <random>

#include "config/effective.h"
#include "config/text.h"
#include "config/units.h"
#include "tools/cli/command_line.h"
#include "tools/cli/console.h"
#include "tools/cli/stop.h"
#include "tools/qualify/meeting.h"
#include "tools/qualify/report.h"
#include "tools/qualify/trial_config.h"
#include "transport/open.h"

namespace fanfare::qualify {
namespace {

using namespace std::chrono_literals;
using cli::say;

struct Options {
  Duration timeout = 60s;
  Duration duration = 2s;
  bool yield = false;
  std::optional<uint32_t> group_base;
};

// An XDP transport names its mode in a note, at its first maintenance.
const char* xdp_mode_of(Transport& transport) {
  std::vector<LinkEvent> events;
  transport.maintain(Clock::now(), events);
  for (const LinkEvent& event : events) {
    for (const char* mode : {"zero_copy", "native", "generic"}) {
      if (event.text.starts_with(std::string{"XDP runs in "} + mode)) return mode;
    }
  }
  return nullptr;
}

class Trial {
 public:
  // Keeps the references.
  Trial(const Config& site, const Options& options)
      : site_(site),
        options_(options),
        config_(trial_config(site, options.group_base)),
        report_{.threading = site.threading, .idle = site.idle, .yield = options.yield} {
    std::random_device entropy;
    pair_.self = std::uniform_int_distribution<uint64_t>{1}(entropy);
  }

  // Says why a step failed, and reports what came before it. Throws only if the trial could not begin.
  Report run() {
    require_idle_domain(site_);
    try {
      test_network();
      require_idle_domain(site_);  // The wait for the other host may have been long.
      for (size_t rail = 0; rail < config_.rails.size(); ++rail) test_rail(rail);
      return swap_parts();
    } catch (const bench::Stopped&) {
      say(cli::interrupted() ? "interrupted"
                             : "fanfare: the step did not end in time. See what the other host says; it needs the "
                               "same release, configuration and options. On slow hosts, raise --timeout");
    } catch (const std::exception& error) {
      say(std::string{"fanfare: "} + error.what());
    }
    report_.stopped_at = step_;
    return join_parts({to_part(report_)});
  }

 private:
  void test_network() {
    step_ = "network";
    say("waiting for `fanfare qualify` on the other host");
    const Meeting meeting = meet(config_, options_.timeout);
    for (size_t i = 0; i < meeting.rails.size(); ++i) {
      const doctor::RailUnderTest& rail = meeting.rails[i];
      for (const doctor::Finding& finding : rail.findings) {
        if (finding.verdict != doctor::Verdict::kOk) say(title(i) + finding.text);
      }
      report_.rails.push_back({.settings = config_.rails[i],
                               .adapter = adapter_facts(config_.rails[i], rail.transport->name()),
                               .network = meeting.others > 0 && count(rail.findings, doctor::Verdict::kProblem) == 0});
    }
    if (cli::should_stop()) throw bench::Stopped{};
    if (meeting.others == 0) {
      throw Error(
          "no other host was heard. Run this on two at once, with the same file. If `fanfare doctor` passes, "
          "let the network carry " +
          config_.group_base + " and the next " + std::to_string(kBuckets) +
          " addresses, or give both hosts others with --group-base");
    }
    if (meeting.others > 1) throw Error(std::to_string(meeting.others) + " other hosts answered. Run this on two only");
    if (!std::all_of(report_.rails.begin(), report_.rails.end(), std::mem_fn(&RailReport::network))) {
      throw Error("the network has a problem. Mend it as said above, and check with `fanfare doctor`");
    }
  }

  void test_rail(size_t rail) {
    test_contract(rail);
    RailReport& report = report_.rails[rail];
    const auto keep = [&](const char* name, const bench::Plan& plan, const bench::Result& figures) {
      if (pair_.leads()) report.speed.push_back({name, plan, figures});
    };

    // The bare transport has no flow control, so it is not asked for its throughput.
    const bench::Plan bare = plan({.paced = false, .throughput = false});
    keep("bare", bare, run_bare(begin(rail, "bare", bare.duration), bare));

    // Messages of three packets, for long enough that both hosts are sure to drop some.
    bench::Plan lossy =
        plan({.round_trip = false, .size = effective_packet_size(report.settings) * 5 / 2, .rate = 1000});
    lossy.duration = std::max<Duration>(lossy.duration, 300ms);
    report.repair = run_with_loss(begin(rail, "repair", 2 * lossy.duration), lossy, pair_.self);
    if (!report.repair->passed()) say(title(rail) + "FAILED: dropped packets were not repaired");
    keep("with loss", lossy, report.repair->figures);

    const bench::Plan small = plan({});
    keep("small messages", small, run_fanfare(begin(rail, "latency", 3 * small.duration), small));
    const bench::Plan large = plan({.round_trip = false, .paced = false, .size = 16 << 10});
    keep("large messages", large, run_fanfare(begin(rail, "bandwidth", large.duration), large));
  }

  void test_contract(size_t rail) {
    const Config config = begin(rail, "contract", {});
    std::unique_ptr<Transport> transport = open_transport(config, config.rails[0]);
    if (config.rails[0].transport == TransportKind::kXdp) report_.rails[rail].xdp_mode_used = xdp_mode_of(*transport);
    Session session{std::move(transport), config, pair_, cli::should_stop};
    report_.rails[rail].contract = check_contract(session);
    for (const CheckResult& check : report_.rails[rail].contract) {
      if (!check.passed) say(title(rail) + "FAILED from this host: " + std::string{check.claim});
    }
  }

  Report swap_parts() {
    const std::string mine = to_part(report_);
    const Config config = begin(0, "report", {});
    const std::string theirs =
        Session{open_transport(config, config.rails[0]), config, pair_, cli::should_stop}.swap(mine);
    if (!is_part(theirs)) throw Error("the other host's part of the report arrived damaged");
    return join_parts(pair_.leads() ? std::vector{mine, theirs} : std::vector{theirs, mine});
  }

  // Starts a step's clock, which allows the timeout beyond the time that it spends `measuring`.
  Config begin(size_t rail, const char* step, Duration measuring) {
    if (cli::should_stop()) throw bench::Stopped{};
    step_ = step;
    say(title(rail) + step);
    cli::stop_after(options_.timeout + measuring);
    return step_config(config_, rail, step);
  }

  bench::Plan plan(bench::Plan measurements) const {
    measurements.serve = !pair_.leads();
    measurements.yield = options_.yield;
    measurements.duration = options_.duration;
    return measurements;
  }

  static std::string title(size_t rail) { return "rail " + std::to_string(rail) + ": "; }

  const Config& site_;
  const Options& options_;
  const Config config_;
  Pair pair_;
  const char* step_ = nullptr;
  HostReport report_;
};

Duration duration_within(const std::string& text, Duration most) {
  const Duration duration = parse_duration(text);
  if (duration < 1ms || duration > most) refuse(text, "is out of range; write 1ms to " + format_duration(most));
  return duration;
}

uint32_t multicast_address(const std::string& text) {
  const uint32_t address = parse_ipv4(text);
  if (address < parse_ipv4("224.0.1.0") || address > parse_ipv4("239.255.255.255") - kBuckets) {
    refuse(text, "does not start a range of multicast addresses that a site may assign; use one such as 239.10.8.0");
  }
  return address;
}

}  // namespace
}  // namespace fanfare::qualify

namespace fanfare::cli {

int run_qualify(const std::vector<std::string>& args) {
  using namespace std::chrono_literals;
  ConfigFile file;
  qualify::Options options;
  CommandLine line{"qualify",
                   "Run on two hosts at once, tests the transport, repair and speed on each rail. Both print the same\n"
                   "report, as JSON without addresses or names. It will not run beside the domain's nodes.",
                   "fanfare qualify --config site.yaml > report.json   # on both hosts"};
  line.config(file);
  line.option("timeout", "T", "how long to wait for the other host, at the start and in each step (default 60s)",
              [&](const std::string& text) { options.timeout = qualify::duration_within(text, 1h); });
  line.option("duration", "T", "of each measurement; give both hosts the same (default 2s)",
              [&](const std::string& text) { options.duration = qualify::duration_within(text, 60s); });
  line.option("group-base", "ADDRESS", "the first of the 14 multicast addresses to use (default in 239.192.0.0/14)",
              [&](const std::string& text) { options.group_base = qualify::multicast_address(text); });
  line.flag("yield", options.yield, "give up the CPU after an empty poll, for a core that is shared with a rail");
  if (!line.parse(args)) return kDone;

  const qualify::Report report = qualify::Trial{file.config, options}.run();
  std::cout << report.json;
  say(report.passed ? "passed" : "FAILED");
  return report.passed ? kDone : kFailed;
}

}  // namespace fanfare::cli
