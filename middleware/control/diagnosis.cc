#include "middleware/control/diagnosis.h"

#include "config/effective.h"
#include "middleware/directory/encode.h"

namespace fanfare {
namespace {

constexpr Duration kSampleGap = 230ms;
constexpr size_t kManyResting = 256;
constexpr Duration kSymptomGap = 500ms;
constexpr Duration kLagLasts = 5s;
constexpr Duration kYoungStream = 1s;   // Its subscribers may still be joining.
constexpr size_t kLongestProcess = 80;  // With more, the directory would cut the cure from a problem's text.

bool lacks_peers(const NodeReport& report) {
  const auto is_unheard = [](const ChannelReport& channel) {
    const auto unfollowed = [](const StreamReport& stream) { return stream.followers.empty(); };
    return (channel.subscribers + channel.observers > 0 && channel.counters[Counter::kMessagesDelivered] == 0) ||
           std::any_of(channel.streams.begin(), channel.streams.end(), unfollowed);
  };
  return (report.channels.empty() && !report.patterns.empty()) ||
         std::any_of(report.channels.begin(), report.channels.end(), is_unheard);
}

}  // namespace

Diagnosis::Diagnosis(Context& context, const Directory& directory, const Subscriptions& subscriptions,
                     Publications& publications)
    : context_(context),
      directory_(directory),
      subscriptions_(subscriptions),
      publications_(publications),
      receive_drops_(context.rails.size()),
      publishes_to_(size_t{context.config.groups} + 1) {
  for (const RailConfig& rail : effective_rails(context.config)) packet_sizes_.push_back(effective_packet_size(rail));
}

bool Diagnosis::on_packet(size_t rail, const Broadcast& packet, Instant now) {
  const diagnosis::PathPart part = diagnosis::decode_path_part(packet.body());
  // An answer says how long its call was held, so it needs the time anew.
  if (part.probe) now = context_.environment.now();
  paths_.on_part({rail, packet.node, packet.from, packet.received_at}, part, now);
  return part.probe || !part.notes.empty();
}

// Nodes that can see each other's local sockets share a clock, and no network lies between them.
bool Diagnosis::can_probe(uint64_t node) const {
  const bool local = context_.self.local_scope != 0 && directory_.local_scope(node) == context_.self.local_scope;
  return !local && (directory_.capabilities(node) & wire::kAnswersProbes) != 0;
}

void Diagnosis::on_stream(uint64_t node, uint64_t channel, uint64_t stream, Instant born) {
  const std::shared_ptr<ChannelState> state = context_.channels.find(channel);
  if (!state || state->subscribers + state->observers == 0 || !can_probe(node)) return;
  const Instant now = context_.environment.now();
  const Subscriptions::Reception reception = subscriptions_.reception_of(stream);
  paths_.on_publisher(node, state->subscribers == 0, reception.resting, now);
  clocks_.on_stream(node, state->channel.name, now);
  if (now < born + kYoungStream) return;
  const Group& group = state->channel.group;
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    if ((reception.rails & 1U << rail) != 0 || !context_.rails[rail].transport().joined(group)) continue;
    paths_.suspect_group(node, rail, group.index, now);
  }
}

void Diagnosis::run(Instant now) {
  if (now >= next_sample_) {
    const std::vector<const Publication*> publications = publications_.list();
    std::vector<const Publication*> awake;
    publishes_to_.assign(publishes_to_.size(), false);
    for (const Publication* publication : publications) {
      publishes_to_[publication->send_stream.group] = true;
      if (!publication->send_stream.rests()) awake.push_back(publication);
    }
    // A visit to thousands of resting streams is most of what they cost.
    next_sample_ = now + (publications.size() - awake.size() > kManyResting ? 4 * kSampleGap : kSampleGap);
    lags_.sample(awake, now);
    for (const Publication* publication : awake) {
      for (const auto& [node, absence] : publication->audience.absences()) {
        if (can_probe(node)) paths_.on_absence(node, now);
        if (paths_.complains(node, now)) publications_.expected().on_blocked(publication->send_stream.stream, node);
      }
    }
  }
  if (now >= solitude_due_) {
    solitude_due_ = kEndOfTime;
    if (lacked_peers_ && directory_.nodes().empty()) explain_solitude();
  }
  // A call carries the time at which it left.
  paths_.run(context_.environment.now());
  context_.problems.expire(now);
}

void Diagnosis::complete(NodeReport& report, std::span<const std::shared_ptr<ChannelState>> channels,
                         std::span<const Publication* const> publications) {
  const Instant now = context_.environment.now();
  if (!report.brief) lacked_peers_ = lacks_peers(report);
  if (now >= next_look_) {
    next_look_ = now + kSymptomGap;
    look_for_symptoms(report, channels, now);
  }
  lags_.annotate(publications, report, now);
  clocks_.annotate(report, now);
  report.problems = context_.problems.report();
}

void Diagnosis::look_for_symptoms(const NodeReport& report, std::span<const std::shared_ptr<ChannelState>> channels,
                                  Instant now) {
  const bool unheard = lacked_peers_ || context_.problems.any_blocked();
  const auto has_risen = [](uint64_t& seen, uint64_t value) { return std::exchange(seen, value) < value; };
  for (size_t rail = 0; rail < receive_drops_.size(); ++rail) {
    bool gaps = false;
    bool retries = false;
    bool lags = false;
    for (size_t i = 0; i < channels.size(); ++i) {
      ChannelState::Symptoms& seen = channels[i]->symptoms[rail];
      const CounterValues& counters = report.channels[i].rail_counters[rail];
      gaps |= has_risen(seen.gaps, counters[Counter::kGaps]);
      retries |= has_risen(seen.nak_retries, counters[Counter::kNakRetries]);
      lags |= has_risen(seen.unsent_bytes, counters[Counter::kUnsentBytes]);
    }
    const bool socket_drops = has_risen(receive_drops_[rail], report.rails[rail].counters[Counter::kReceiveDrops]);
    if (socket_drops) paths_.on_local_drops(rail);
    if (retries) paths_.suspect_size(rail, now);
    if (lags) state_lag(rail, now);

    const std::string interface = diagnosis::kernel_interface_of(report.rails[rail].name);
    if (interface.empty()) continue;
    kernels_.try_emplace(rail, rail, interface, context_.problems)
        .first->second.check({.socket_drops = socket_drops, .gaps = gaps, .unheard = unheard}, now);
  }
}

// The first node of a deployment hears nobody either, so this is a line in the log and no problem.
void Diagnosis::explain_solitude() {
  const std::vector<RailConfig> rails = effective_rails(context_.config);
  for (size_t index = 0; index < rails.size(); ++index) {
    const RailConfig& rail = rails[index];
    const bool local = rail.interface == "lo" || (rail.interface.empty() && rail.subnet.empty()) || rail.hop_limit == 0;
    if (rail.transport == TransportKind::kVerbs || local || !context_.rails.works(index)) continue;
    const std::string cure =
        rail.peers.empty()
            ? "the network may not carry multicast, as in most clouds; list the hosts in a UDP rail's `peers`"
            : "check that `peers` lists their hosts, and that UDP ports " + effective_unicast_port(rail) + " are open";
    context_.router.log(LogLevel::kInfo, rail_name(index) + ": no other node is heard. If some are running, " + cure);
  }
}

void Diagnosis::state_lag(size_t rail, Instant now) {
  context_.problems.state(
      {.kind = Problems::Kind::kRailLagging, .rail = static_cast<int>(rail)},
      rail_name(rail) +
          " has fallen a whole buffer behind its publishers, and passes over messages. A subscriber "
          "that no other rail serves loses them. Check the link's speed and the ports on the way, "
          "raise `rate_limit` if it is set, raise `buffer` to ride out bursts, or publish less",
      "", now + kLagLasts);
}

bool Diagnosis::works(size_t rail) const {
  return context_.rails.works(rail) && !context_.rails.is_backed_up(rail) &&
         context_.rails[rail].transport().joined(context_.topics.directory_group());
}

bool Diagnosis::can_multicast(size_t rail, uint32_t group) const {
  return group == 0 || (group < publishes_to_.size() && publishes_to_[group] &&
                        context_.rails[rail].transport().joined(context_.topics.group(group - 1)));
}

bool Diagnosis::send(size_t rail, const diagnosis::PathMonitor::Target& target, const std::string& items) {
  if (!works(rail) || (!target.peer && !can_multicast(rail, target.group))) return false;
  const std::string body = directory::encode({.uptime = context_.environment.now() - context_.started_at,
                                              .rail = static_cast<uint32_t>(rail),
                                              .rail_count = static_cast<uint32_t>(context_.rails.size()),
                                              .packet_size = packet_sizes_[rail]}) +
                           items;
  context_.rails.post(rail, command::SendProbe{target.peer, target.group, target.full_size,
                                               Broadcast::of(wire::Type::kDirectory, std::as_bytes(std::span{body}))});
  return true;
}

std::string Diagnosis::describe(uint64_t node) const {
  std::string process = directory_.describe(node);
  if (process.size() > kLongestProcess)
    process.replace(kLongestProcess / 2 - 3, process.size() - kLongestProcess + 3, "...");
  return process.empty() ? "a node that has not been heard by multicast" : process;
}

}  // namespace fanfare
