#include "tools/qualify/meeting.h"

#include <thread>

#include "config/effective.h"
#include "config/text.h"
#include "middleware/topic/topic_map.h"
#include "tools/cli/stop.h"
#include "transport/check_xdp.h"
#include "transport/open.h"

namespace fanfare::qualify {
namespace {

using namespace std::chrono_literals;

// Attaching an XDP program can restart the card and drop its link, and UDP sends the same packets.
std::unique_ptr<Transport> open_without_attaching(const Config& config, RailConfig rail) {
  if (rail.transport == TransportKind::kXdp) rail.transport = TransportKind::kUdp;
  return open_transport(config, rail);
}

}  // namespace

void require_idle_domain(const Config& site) {
  constexpr Duration kTimeToJoin = 5s;  // The meeting says what is wrong with a rail that takes longer.
  const TopicMap topics{site};
  std::vector<std::unique_ptr<Transport>> rails;
  for (const RailConfig& rail : effective_rails(site)) {
    rails.push_back(open_without_attaching(site, rail));
    rails.back()->set_membership(topics.directory_group(), Membership::kReceive);
  }

  doctor::RunningNodes nodes{topics.domain_hash()};
  const Instant start = Clock::now();
  Instant listening_since = start;
  for (Instant now = start; now < listening_since + doctor::RunningNodes::kTimeToListen && !cli::should_stop();) {
    std::this_thread::sleep_for(2ms);
    now = Clock::now();
    for (const std::unique_ptr<Transport>& rail : rails) {
      std::vector<LinkEvent> events;
      rail->maintain(now, events);
      if (!rail->joined(topics.directory_group()) && now < start + kTimeToJoin) listening_since = now;
      for (const Incoming& datagram : rail->receive()) nodes.hear(datagram.bytes);
    }
    if (nodes.any()) {
      throw Error("the domain " + in_quotes(site.domain) +
                  " has running nodes, and this test would compete with them for links and cores. Run it when they "
                  "have ended, `fanfare top` among them, or use `fanfare doctor`, which is safe beside them");
    }
  }
}

Meeting meet(const Config& trial, Duration patience) {
  Meeting meeting;
  for (const RailConfig& rail : trial.rails) {
    if (rail.transport == TransportKind::kXdp) {
      if (const auto problems = check_xdp(rail); !problems.empty()) throw Error(problems.front());
    }
    meeting.rails.push_back({open_without_attaching(trial, rail), effective_packet_size(rail), {}});
  }
  meeting.others = doctor::PeerCheck{trial, meeting.rails}.run(1, patience, cli::should_stop);
  return meeting;
}

}  // namespace fanfare::qualify
