#include "middleware/diagnosis/path_monitor.h"

#include <algorithm>

namespace fanfare::diagnosis {
namespace {

using namespace std::chrono_literals;
using Kind = Problems::Kind;

constexpr size_t kMaxPeers = 4096;
constexpr Duration kForgetAfter = 6s;

constexpr Duration kCallGap = 35ms;  // Just below the control thread's longest pass.
constexpr size_t kCallsAtOnce = 64;
constexpr Duration kReviewGap = 230ms;
constexpr size_t kMaxNotes = 16 * kNotesPerPart;

constexpr Duration kMentionLasts = 3s;    // It spans two lost announcements.
constexpr Duration kRoundsOverdue = 2s;   // Two are missing.
constexpr Duration kTimeToJoin = 1s;      // Until then, a stream that is not followed is no sign of anything.
constexpr Duration kTimeToBeCalled = 2s;  // By then a subscriber's node has called, or complained that it cannot.
constexpr Duration kProblemLasts = 3s;

}  // namespace

PathMonitor::Peer* PathMonitor::admit(uint64_t node, Instant now) {
  if (const auto found = peers_.find(node); found != peers_.end()) return &found->second;
  if (peers_.size() == kMaxPeers) return nullptr;
  Peer peer{.paths = std::vector<Path>(rails_, Path{now}), .known_since = now, .heard_at = now};
  return &peers_.emplace(node, std::move(peer)).first->second;
}

void PathMonitor::on_publisher(uint64_t node, bool observed, bool resting, Instant now) {
  Peer* peer = admit(node, now);
  if (peer == nullptr) return;
  peer->published_at = now;
  if (!observed) peer->subscribed_at = now;
  if (!resting) peer->awake_until = now + kMentionLasts;
}

void PathMonitor::on_absence(uint64_t node, Instant now) {
  Peer* peer = admit(node, now);
  if (peer == nullptr) return;
  if (!peer->absent_at || now >= *peer->absent_at + kTimeToJoin) peer->absent_since = now;
  peer->absent_at = now;
}

void PathMonitor::suspect_group(uint64_t node, size_t rail, uint32_t group, Instant now) {
  const auto found = peers_.find(node);
  if (found == peers_.end() || now < found->second.known_since + kTimeToJoin) return;
  found->second.paths[rail].suspect(kChannelGroup, group, now);
}

void PathMonitor::suspect_size(size_t rail, Instant now) {
  for (auto& [node, peer] : peers_) {
    if (role_towards(peer, now) == Role::kSubscriber) peer.paths[rail].suspect(kFullSize, 0, now);
  }
}

void PathMonitor::on_local_drops(size_t rail) {
  for (auto& [node, peer] : peers_) peer.paths[rail].on_local_drops();
}

std::optional<Instant> PathMonitor::contacted_at(uint64_t node) const {
  if (!peers_.contains(node)) return std::nullopt;
  Instant latest = Instant::min();
  for (const Path& path : peers_.at(node).paths) latest = std::max(latest, path.contacted_at());
  return latest;
}

bool PathMonitor::complains(uint64_t node, Instant now) const {
  if (!peers_.contains(node)) return false;
  const std::vector<Path>& paths = peers_.at(node).paths;
  return std::any_of(paths.begin(), paths.end(), [&](const Path& path) { return path.has_complaint(now); });
}

// A mention is dated by the peer's rounds, so a publisher whose multicast has stopped coming is still called.
PathMonitor::Role PathMonitor::role_towards(const Peer& peer, Instant now) {
  Instant round_at = Instant::min();
  Instant contacted_at = Instant::min();
  for (const Path& path : peer.paths) {
    round_at = std::max(round_at, path.round_at());
    contacted_at = std::max(contacted_at, path.contacted_at());
  }
  const auto holds = [&](const std::optional<Instant>& mention) {
    return mention && round_at < *mention + kMentionLasts;
  };
  if (holds(peer.subscribed_at)) return Role::kSubscriber;

  // A subscriber that hears nothing of this node cannot know that anything is wrong. One that calls or complains is
  // never called, because that would open a stateful firewall to it.
  const bool absent = peer.absent_at && now < *peer.absent_at + kTimeToJoin;
  if (absent && now >= std::max(peer.absent_since, contacted_at) + kTimeToBeCalled) return Role::kAwaitingPublisher;
  return holds(peer.published_at) ? Role::kObserver : Role::kCalled;
}

void PathMonitor::on_part(const Arrival& arrival, const PathPart& part, Instant now) {
  if (arrival.node == node_) return;
  const bool addressed = part.probe && part.probe->addressee == node_;
  const bool called = addressed && part.probe->kind == Probe::kCall;
  const auto note =
      std::find_if(part.notes.begin(), part.notes.end(), [&](const PathNote& one) { return one.addressee == node_; });
  if (called) on_call(arrival, *part.probe, now);

  const bool concerned = called || note != part.notes.end() || peers_.contains(arrival.node);
  Peer* peer = concerned ? admit(arrival.node, now) : nullptr;
  if (peer == nullptr) return;
  Path& path = peer->paths[arrival.rail];
  path.address = arrival.address;
  peer->heard_at = now;
  if (part.starts_round) path.on_round(now);
  if (note != part.notes.end()) path.on_note(note->flags, now);
  if (called) path.on_call(*part.probe, now);
  if (called && (part.probe->flags & kFromPublisher) != 0) on_publisher(arrival.node, false, false, now);
  if (part.probe && part.probe->kind == Probe::kTestPacket) path.on_test_packet(*part.probe, now);
  if (addressed && part.probe->kind == Probe::kAnswer) {
    path.on_answer(*part.probe, now);
    if (peer->published_at) on_answer(arrival, *part.probe);
  }
}

void PathMonitor::on_call(const Arrival& arrival, const Probe& call, Instant now) {
  const auto asks = [&](Test test) { return (call.tests & bit(test)) != 0; };
  Probe answer{.kind = Probe::kAnswer,
               .addressee = arrival.node,
               .echo = call.echo,
               .group = call.group,
               .held = std::max(now - arrival.at, Duration{}),
               .wall_time = now.time_since_epoch() + host_.wall_clock_base()};
  if (asks(kDirectoryGroup) && multicast_test(arrival.rail, kDirectoryGroup, 0, now)) {
    answer.tests |= bit(kDirectoryGroup);
  }
  if (asks(kChannelGroup) && multicast_test(arrival.rail, kChannelGroup, call.group, now)) {
    answer.tests |= bit(kChannelGroup);
  }
  const Probe full{.kind = Probe::kTestPacket, .tests = bit(kFullSize)};
  if (asks(kFullSize) && host_.send(arrival.rail, {.peer = arrival.address, .full_size = true}, encode(full))) {
    answer.tests |= bit(kFullSize);
  }
  host_.send(arrival.rail, {.peer = arrival.address}, encode(answer));
}

// One packet serves all the callers of a moment.
bool PathMonitor::multicast_test(size_t rail, Test test, uint32_t group, Instant now) {
  const auto last = tested_at_.find({rail, test, group});
  if (last != tested_at_.end() && now < last->second + kCallGap / 2) return true;
  const Probe packet{.kind = Probe::kTestPacket, .tests = bit(test), .group = group};
  if (!host_.send(rail, {.group = group}, encode(packet))) return false;
  tested_at_[{rail, test, group}] = now;
  return true;
}

void PathMonitor::on_answer(const Arrival& arrival, const Probe& answer) {
  const Duration round_trip = arrival.at - Instant{Duration{answer.echo}} - answer.held;
  if (round_trip < Duration{} || round_trip > kForgetAfter) return;
  const Duration here = arrival.at.time_since_epoch() + host_.wall_clock_base();
  clocks_.add(arrival.node, {.offset = answer.wall_time + round_trip / 2 - here, .error = round_trip / 2}, arrival.at);
}

void PathMonitor::run(Instant now) {
  if (now >= next_review_) {
    next_review_ = now + kReviewGap;
    review(now);
  }
  if (now >= next_calls_) next_calls_ = now + (call_peers(now) ? kCallGap : kReviewGap);
}

// Returns whether more calls are due soon.
bool PathMonitor::call_peers(Instant now) {
  struct Due {
    Instant at;
    uint64_t node = 0;
    size_t rail = 0;
    Role role{};
  };
  std::vector<Due> due;
  bool soon = false;
  for (auto& [node, peer] : peers_) {
    const Role role = role_towards(peer, now);
    for (size_t rail = 0; rail < rails_; ++rail) {
      Path& path = peer.paths[rail];
      if (role == Role::kCalled || !path.address || !host_.works(rail)) {
        path.stop_calling();
        continue;
      }
      const bool follows = role != Role::kAwaitingPublisher;
      if (follows && now >= path.round_at() + kRoundsOverdue) path.suspect(kDirectoryGroup, 0, now);
      const bool resting = follows && now >= peer.awake_until;
      const Instant at =
          path.next_call(role != Role::kObserver, follows && !resting && clocks_.wants_sample(node), resting);
      soon |= at < now + kReviewGap;
      if (at <= now) due.push_back({at, node, rail, role});
    }
  }
  std::stable_sort(due.begin(), due.end(), [](const Due& a, const Due& b) { return a.at < b.at; });
  due.resize(std::min(due.size(), kCallsAtOnce));
  for (const Due& one : due) {
    Path& path = peers_.at(one.node).paths[one.rail];
    Probe call = path.make_call(now);
    call.addressee = one.node;
    if (one.role == Role::kObserver) call.flags = 0;
    if (one.role == Role::kAwaitingPublisher) call.flags |= kFromPublisher;
    host_.send(one.rail, {.peer = path.address}, encode(call));
  }
  return soon;
}

void PathMonitor::review(Instant now) {
  tested_at_.clear();
  std::erase_if(peers_, [&](const auto& peer) { return now >= peer.second.heard_at + kForgetAfter; });
  for (size_t rail = 0; rail < rails_; ++rail) {
    std::vector<std::string> parts;
    size_t notes = 0;
    for (const auto& [node, peer] : peers_) {
      const Role role = role_towards(peer, now);
      const bool insistent = role == Role::kSubscriber || role == Role::kAwaitingPublisher;
      state(node, rail, peer.paths[rail].faults(insistent, now), now);
      const unsigned flags = peer.paths[rail].note(insistent, now);
      if (flags == 0 || notes == kMaxNotes) continue;
      if (notes++ % kNotesPerPart == 0) parts.emplace_back();
      parts.back() += encode(PathNote{node, flags});
    }
    for (const std::string& items : parts) host_.send(rail, {}, items);
  }
}

void PathMonitor::state(uint64_t node, size_t rail, const Path::Faults& faults, Instant now) {
  if (!faults.unicast_to && !faults.unicast_from && !faults.everything_to && (faults.tests_to | faults.tests_from) == 0)
    return;
  const std::string process = host_.describe(node);
  const std::string name = host_.rail_name(rail);
  const bool has_ports = !name.starts_with("verbs:");
  const auto state_one = [&](Kind kind, bool to, const std::string& what, const std::string& rest) {
    const std::string way = to ? " from this node to " + process : " from " + process + " to this node";
    problems_.state({kind, node, static_cast<int>(rail), to ? "to" : "from"}, what + way + " on " + name + rest,
                    process, now + kProblemLasts);
  };

  for (const bool to : {true, false}) {
    const std::string host = to ? "that host" : "this host";
    const unsigned tests = to ? faults.tests_to : faults.tests_from;
    if (to ? faults.unicast_to : faults.unicast_from) {
      state_one(Kind::kUnicastBlocked, to, "unicast",
                " is blocked, though multicast works, so nothing is repaired. " +
                    (has_ports ? "Set the rail's `unicast_port` and open those UDP ports in the firewall of " + host +
                                     ", or else check the routes"
                               : "Check the routes, ARP and the partition"));
    }
    if ((tests & (bit(kDirectoryGroup) | bit(kChannelGroup))) != 0) {
      const bool all = (tests & bit(kDirectoryGroup)) != 0;
      state_one(Kind::kMulticastBlocked, to, "unicast works and multicast does not,",
                std::string{all ? "." : ", for some groups."} +
                    " Likely causes: IGMP snooping with no querier, a full group table in a switch, " +
                    (has_ports ? "a firewall on " + host + " that drops IGMP or `udp_port`, or a low `hop_limit`"
                               : "or a subnet manager that has lost the group"));
    }
    if ((tests & bit(kFullSize)) != 0) {
      state_one(Kind::kLargePacketsBlocked, to, "full-sized packets",
                " vanish, though small ones arrive. Lower `packet_size` on every host, or raise the MTU of each link "
                "on the way");
    }
  }
  if (faults.everything_to) {
    state_one(Kind::kPeerUnreachable, true, "nothing gets",
              std::string{", by unicast or by multicast, though that node is heard here. "} +
                  (has_ports ? "Open `udp_port` and `unicast_port` in the firewall of that host, and check its "
                               "rp_filter and the routes"
                             : "Check the ports, the routes and the partition"));
  }
}

}  // namespace fanfare::diagnosis
