#include "tools/top/history.h"

#include <string_view>

namespace fanfare::top {
namespace {

// An announcement is taken in parts, so a sample is only settled once the next has begun.
constexpr Duration kSampleSpacing = std::chrono::milliseconds{500};

Recent between(const CounterValues& earlier, const CounterValues& later, Duration elapsed) {
  Recent recent{.seconds = std::chrono::duration<double>{elapsed}.count()};
  for (size_t i = 0; i < later.values.size(); ++i) {
    // A counter that fell belongs to a channel that was closed and opened again.
    recent.rise.values[i] =
        later.values[i] >= earlier.values[i] ? later.values[i] - earlier.values[i] : later.values[i];
  }
  return recent;
}

std::vector<ChannelActivity> channel_activity(const std::deque<PeerReport>& samples) {
  // From each channel's own first sample: one that is missing from the oldest may have been in a lost part.
  std::map<std::string_view, std::pair<const ChannelReport*, Duration>> first;
  for (const PeerReport& sample : samples) {
    for (const ChannelReport& channel : sample.report.channels)
      first.try_emplace(channel.name, &channel, sample.uptime);
  }

  std::vector<ChannelActivity> channels;
  for (const ChannelReport& channel : samples.back().report.channels) {
    const auto& [earlier, uptime] = first.at(channel.name);
    const Duration elapsed = samples.back().uptime - uptime;
    ChannelActivity activity{&channel, earlier, between(earlier->counters, channel.counters, elapsed)};
    for (size_t i = 0; i < channel.rail_counters.size() && i < earlier->rail_counters.size(); ++i) {
      activity.rails.push_back(between(earlier->rail_counters[i], channel.rail_counters[i], elapsed));
    }
    activity.rails.resize(samples.back().report.rails.size());
    channels.push_back(std::move(activity));
  }
  return channels;
}

std::vector<Recent> rail_activity(const std::deque<PeerReport>& samples) {
  const PeerReport& latest = samples.back();
  std::vector<Recent> rails(latest.report.rails.size());
  for (size_t i = 0; i < rails.size(); ++i) {
    for (const PeerReport& sample : samples) {
      if (i >= sample.report.rails.size() || sample.report.rails[i].name.empty()) continue;  // Not yet heard of.
      rails[i] =
          between(sample.report.rails[i].counters, latest.report.rails[i].counters, latest.uptime - sample.uptime);
      break;
    }
  }
  return rails;
}

}  // namespace

void History::add(std::vector<PeerReport> peers) {
  std::map<uint64_t, std::deque<PeerReport>> kept;
  for (PeerReport& peer : peers) {
    std::deque<PeerReport>& samples = kept[peer.report.node] = std::move(samples_[peer.report.node]);
    const bool same_announcement = !samples.empty() && peer.uptime == samples.back().uptime;
    const bool crowded = samples.size() > 1 && samples.back().uptime - samples.end()[-2].uptime < kSampleSpacing;
    if (same_announcement || crowded) samples.pop_back();
    samples.push_back(std::move(peer));
    while (samples.size() > 2 && samples.back().uptime - samples[1].uptime >= window_) samples.pop_front();
  }
  samples_ = std::move(kept);
}

std::vector<NodeActivity> History::activity(Instant now) const {
  std::vector<NodeActivity> nodes;
  for (const auto& [id, samples] : samples_) {
    const PeerReport& oldest = samples.front();
    const PeerReport& latest = samples.back();
    nodes.push_back({.report = &latest.report,
                     .uptime = latest.uptime,
                     .silence = now - latest.heard_at,
                     .counters = between(oldest.report.counters, latest.report.counters, latest.uptime - oldest.uptime),
                     .rails = rail_activity(samples),
                     .channels = channel_activity(samples)});
  }
  return nodes;
}

}  // namespace fanfare::top
