#include "middleware/directory/announcer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "config/limits.h"

namespace fanfare::directory {
namespace {

using namespace std::chrono_literals;

// Each node adds up to kIntervalSpread, by its id, so that nodes started together drift apart.
constexpr Duration kInterval = 880ms;
constexpr Duration kIntervalSpread = 60ms;
constexpr std::array<Duration, 3> kRepeats{0ms, 25ms, 75ms};

constexpr size_t kBurstParts = 8;
constexpr Duration kBurstGap = 1ms;
constexpr Duration kRefusedGap = 10ms;
constexpr size_t kMaxUrgentParts = 8192;

// A closed stream is announced for three rounds more, so that a subscriber which missed all of it can report that.
constexpr Duration kClosedStreamLifetime = 3s;
constexpr size_t kMaxFarewellParts = 64;

// A report's cost grows with its channels, so the gap before the next does too. Changes within the gap share a report.
Duration change_gap(size_t channels) { return std::clamp<Duration>(channels * 30us, 5ms, 40ms); }
// Each new node asks all the others for a round, so in a crowd one round answers many.
Duration round_gap(size_t parts, size_t peers) { return std::clamp<Duration>((parts + peers) * 2ms, 50ms, kInterval); }

// Peers forget an item 2.5 s after it was last announced, and the whole rounds of this time renew all that remain.
constexpr Duration kWholeRoundsAfterChange = 3s;
constexpr size_t kMaxResends = 32;  // Named in one round. The other peers have their turn in later ones.

}  // namespace

Announcer::Announcer(Directory::Host& host, uint64_t node, size_t rail_count, Layout layout, Instant now)
    : host_(host),
      started_at_(now),
      interval_(kInterval + Duration{node % kIntervalSpread.count()}),
      rails_(rail_count),
      changed_at_(now),
      next_round_(now) {
  profile_.layout_size = layout.size();
  profile_.layout = std::move(layout);
}

void Announcer::changed(Instant now) { next_change_ = std::min(next_change_, std::max(now, earliest_change_)); }

void Announcer::query(Instant now) { send_repeatedly({.uptime = now - started_at_, .query = ++queries_}, now); }

void Announcer::announce_soon(Instant now) {
  wants_whole_round_ = true;
  next_round_ = std::min(next_round_, std::max(now, earliest_round_));
}

void Announcer::set_unheard(size_t rail, std::vector<uint64_t> nodes, Instant now) {
  if (rails_[rail].unheard == nodes) return;
  rails_[rail].unheard = std::move(nodes);
  announce_soon(now);
}

void Announcer::add_closed_stream(const std::string& channel, const StreamReport& stream, Instant now) {
  if (closed_streams_.size() == limits::kStreams) closed_streams_.pop_front();
  closed_streams_.push_back({channel, stream, now});
  changed(now);
}

// No round follows the farewell, so it carries the latest closed streams, and is repeated as far as there is room.
void Announcer::farewell(Instant now) {
  PartWriter writer;
  for (auto closed = closed_streams_.rbegin(); closed != closed_streams_.rend(); ++closed) {
    if (writer.parts().size() < kMaxFarewellParts) writer.add_closed_stream(closed->channel, closed->stream);
  }
  const std::vector<std::string> parts = writer.parts().empty() ? std::vector<std::string>(1) : writer.parts();
  for (size_t rail = 0; rail < rails_.size(); ++rail) {
    for (size_t sent = 0; sent < std::min(kRepeats.size() * parts.size(), kMaxFarewellParts); ++sent) {
      transmit(rail, {.uptime = now - started_at_, .items = parts[sent % parts.size()]}, true);
    }
  }
}

std::string Announcer::introduction(size_t rail) const {
  return introduction_.items.empty() ? "" : body_of(rail, introduction_, false);
}

void Announcer::add_patterns(const NodeReport& report, bool only_new, PartWriter& writer) const {
  std::multimap<std::string_view, const WildcardReport*> wildcards;
  for (const WildcardReport& wildcard : report.wildcards) {
    if (!only_new || !wildcards_.contains(wildcard)) wildcards.emplace(wildcard.pattern, &wildcard);
  }
  for (const std::string& pattern : report.patterns) {
    if (only_new && profile_.patterns.contains(pattern)) continue;
    const auto beside = wildcards.extract(pattern);
    writer.add_pattern(pattern, beside ? beside.mapped() : nullptr);
  }
  for (const auto& [pattern, wildcard] : wildcards) writer.add_wildcard(*wildcard, false);
}

bool Announcer::may_be_brief(Instant now) const {
  return audience_.takes_brief_rounds && !wants_whole_round_ && next_change_ == kEndOfTime &&
         now >= changed_at_ + kWholeRoundsAfterChange;
}

bool Announcer::compose(Instant now) {
  if (now < std::min(next_round_, next_change_)) return false;
  NodeReport report = may_be_brief(now) ? host_.brief_report() : host_.report();
  // A channel goes when its last stream has been freed, which nothing announces.
  if (report.brief && report.channels.size() + report.idle_channels != profile_.channels.size())
    report = host_.report();
  for (size_t i = 0; i < rails_.size() && i < report.rails.size(); ++i) {
    rails_[i].name = report.rails[i].name;
    rails_[i].packet_size = report.rails[i].packet_size;
  }
  const bool news = !report.brief && announce_news(report, now);
  if (now >= next_round_) announce_round(report, now);
  return news;
}

bool Announcer::announce_news(const NodeReport& report, Instant now) {
  PartWriter writer;
  ByName<ChannelUse> channels;
  for (const ChannelReport& channel : report.channels) {
    const ChannelUse& use = channels[channel.name] = use_of(channel);
    const auto old = profile_.channels.find(channel.name);
    if (old == profile_.channels.end() || old->second != use) writer.add_channel(channel);
  }
  for (const auto& [name, use] : profile_.channels) {
    if (use.subscribers != 0 && !channels.contains(name)) writer.add_unsubscribed(name);
  }
  add_patterns(report, true, writer);
  std::set<WildcardReport> wildcards{report.wildcards.begin(), report.wildcards.end()};
  for (const WildcardReport& wildcard : wildcards_) {
    if (!wildcards.contains(wildcard)) writer.add_wildcard(wildcard, true);
  }
  for (ClosedStream& closed : closed_streams_) {
    if (!std::exchange(closed.announced, true)) writer.add_closed_stream(closed.channel, closed.stream);
  }
  if (!writer.parts().empty() || next_change_ != kEndOfTime || channels.size() != profile_.channels.size() ||
      report.patterns.size() != profile_.patterns.size()) {
    changed_at_ = now;
  }
  wildcards_ = std::move(wildcards);
  profile_.groups = report.groups;
  profile_.channels = std::move(channels);
  profile_.patterns.clear();
  for (const std::string& pattern : report.patterns) profile_.patterns.emplace(pattern, Duration{});

  const bool news = !writer.parts().empty();
  if (news || now >= next_change_) earliest_change_ = now + change_gap(report.channels.size());
  next_change_ = kEndOfTime;
  if (!news) return false;
  writer.add_node(report, profile_.layout_size);  // A peer that missed the first round can then name this node.
  for (const std::string& items : writer.parts()) send_repeatedly({.uptime = now - started_at_, .items = items}, now);
  return true;
}

void Announcer::announce_round(const NodeReport& report, Instant now) {
  PartWriter writer;
  writer.add_node(report, profile_.layout_size);
  introduction_ = {.uptime = now - started_at_, .items = writer.parts().front()};
  for (size_t i = 0; i < rails_.size() && i < report.rails.size(); ++i) {
    writer.add_rail(i, report.rails[i], rails_[i].unheard);
  }
  if (report.brief) {
    writer.add_unchanged(
        {changed_at_ - started_at_, profile_.channels.size() + profile_.patterns.size() + wildcards_.size()});
  }
  const std::vector<uint64_t>& incomplete = audience_.incomplete;
  for (size_t i = 0; i < std::min(incomplete.size(), kMaxResends); ++i)
    writer.add_resend(incomplete[(round_ * kMaxResends + i) % incomplete.size()]);
  writer.add_problems(report.problems);
  for (const ChannelReport& channel : report.channels) writer.add_channel(channel);
  if (!report.brief) {
    for (const auto& [pattern, channels] : profile_.layout) writer.add_entry(pattern, channels);
    add_patterns(report, false, writer);
    wants_whole_round_ = false;
  }
  std::erase_if(closed_streams_,
                [&](const ClosedStream& closed) { return now - closed.closed_at > kClosedStreamLifetime; });
  for (const ClosedStream& closed : closed_streams_) writer.add_closed_stream(closed.channel, closed.stream);

  ++round_;
  for (Rail& rail : rails_) {
    rail.round.clear();  // What a stuck rail has yet to send is out of date.
    for (const std::string& items : writer.parts()) rail.round.push_back({.uptime = now - started_at_, .items = items});
  }
  // The first round may leave before the group is joined, so the second follows soon.
  next_round_ = now + (round_ == 1 ? kRepeats.back() : interval_);
  earliest_round_ = now + round_gap(writer.parts().size(), audience_.peers);
}

void Announcer::send_repeatedly(const Queued& part, Instant now) {
  for (Rail& rail : rails_) {
    for (const Duration delay : kRepeats) rail.urgent.emplace(now + delay, part);
    // Dropping is safe: the next round repeats everything.
    while (rail.urgent.size() > kMaxUrgentParts) rail.urgent.erase(rail.urgent.begin());
  }
}

Instant Announcer::send(Instant now) {
  Instant next = std::min(next_round_, next_change_);
  for (size_t rail = 0; rail < rails_.size(); ++rail) next = std::min(next, send_burst(rail, now));
  return next;
}

Instant Announcer::send_burst(size_t index, Instant now) {
  Rail& rail = rails_[index];
  const auto urgent_at = [&] { return rail.urgent.empty() ? kEndOfTime : rail.urgent.begin()->first; };

  if (now >= rail.paused_until) {
    for (size_t sent = 0; sent < kBurstParts; ++sent) {
      const bool urgent = urgent_at() <= now;
      if (!urgent && rail.round.empty()) break;
      if (!transmit(index, urgent ? rail.urgent.begin()->second : rail.round.front())) {
        rail.paused_until = now + kRefusedGap;
        break;
      }
      rail.paused_until = now + kBurstGap;
      if (urgent) {
        rail.urgent.erase(rail.urgent.begin());
      } else {
        rail.round.pop_front();
      }
    }
  }
  return rail.round.empty() ? std::max(urgent_at(), rail.paused_until) : rail.paused_until;
}

std::string Announcer::body_of(size_t rail, const Queued& part, bool farewell) const {
  return encode({.uptime = part.uptime,
                 .round = round_,
                 .rail = static_cast<uint32_t>(rail),
                 .rail_count = static_cast<uint32_t>(rails_.size()),
                 .packet_size = rails_[rail].packet_size,
                 .query = part.query,
                 .farewell = farewell}) +
         part.items;
}

bool Announcer::transmit(size_t rail, const Queued& part, bool farewell) {
  const std::string body = body_of(rail, part, farewell);
  return host_.announce(rail, std::as_bytes(std::span{body}));
}

}  // namespace fanfare::directory
