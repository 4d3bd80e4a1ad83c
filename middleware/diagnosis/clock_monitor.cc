#include "middleware/diagnosis/clock_monitor.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace fanfare::diagnosis {
namespace {

using namespace std::chrono_literals;
using std::chrono::abs;

// A clock is skewed once it is certainly this far off, and until it may be within half of that.
constexpr Duration kSkew = 1ms;

// A thread that is held up between reading the clock and reading a packet spoils one sample, so a verdict takes
// several.
constexpr size_t kSamplesForVerdict = 3;
constexpr size_t kSamplesKept = 8;

constexpr Duration kEstimateLasts = 6s;
constexpr Duration kSkewLasts = 3s;
constexpr size_t kMaxEstimates = 4096;
constexpr size_t kClocksReported = 64;

std::string time_text(Duration time) {
  const double seconds = std::chrono::duration<double>{time}.count();
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << std::fixed << std::setprecision(time >= 1s ? 3 : 2) << (time >= 1s ? seconds : seconds * 1e3);
  return out.str() + (time >= 1s ? " s" : " ms");
}

}  // namespace

ClockMonitor::Sample ClockMonitor::Estimate::best() const {
  return *std::min_element(samples.rbegin(), samples.rend(),
                           [](const Sample& a, const Sample& b) { return a.error < b.error; });
}

void ClockMonitor::add(uint64_t node, const Sample& sample, Instant now) {
  if (estimates_.size() == kMaxEstimates && !estimates_.contains(node)) return;
  Estimate& estimate = estimates_[node];
  std::deque<Sample>& samples = estimate.samples;
  // A clock that has been set makes the earlier samples wrong. Slewing moves it by less than this between two.
  std::erase_if(samples,
                [&](const Sample& old) { return abs(old.offset - sample.offset) > old.error + sample.error + kSkew; });
  if (samples.size() == kSamplesKept) samples.pop_front();
  samples.push_back(sample);
  estimate.sampled_at = now;
  estimate.settled = samples.size() >= kSamplesForVerdict;
  if (!estimate.settled) return;

  // A slow round trip proves nothing either way, so the verdict rests on the quickest few.
  std::vector<Sample> quickest{samples.rbegin(), samples.rend()};
  std::stable_sort(quickest.begin(), quickest.end(),
                   [](const Sample& a, const Sample& b) { return a.error < b.error; });
  quickest.resize(kSamplesForVerdict);
  const size_t off = std::count_if(quickest.begin(), quickest.end(), [&](const Sample& one) {
    return abs(one.offset) - one.error > (estimate.skewed ? kSkew / 2 : kSkew);
  });
  if (off == 0 || off == kSamplesForVerdict) estimate.skewed = off != 0;
}

bool ClockMonitor::wants_sample(uint64_t node) const {
  return !estimates_.contains(node) || !estimates_.at(node).settled;
}

void ClockMonitor::on_stream(uint64_t node, std::string_view channel, Instant now) {
  const auto found = estimates_.find(node);
  if (found != estimates_.end() && found->second.skewed) found->second.channels[std::string{channel}] = now;
}

void ClockMonitor::annotate(NodeReport& report, Instant now) {
  std::erase_if(estimates_, [&](const auto& row) {
    return row.second.samples.empty() || now >= row.second.sampled_at + kEstimateLasts;
  });
  for (auto& [node, estimate] : estimates_) {
    std::erase_if(estimate.channels, [&](const auto& channel) { return now >= channel.second + kSkewLasts; });
    if (estimate.skewed && estimate.settled) flag_channels(node, estimate, report, now);
    const Sample best = estimate.best();
    report.clocks.push_back({.node = node, .offset = best.offset, .error = best.error});
  }
  std::stable_sort(report.clocks.begin(), report.clocks.end(),
                   [](const ClockReport& a, const ClockReport& b) { return abs(a.offset) > abs(b.offset); });
  report.clocks.resize(std::min(report.clocks.size(), kClocksReported));
  for (ClockReport& clock : report.clocks) clock.process = peers_.describe(clock.node);
}

// A clock that no message's timestamp comes from is no problem.
void ClockMonitor::flag_channels(uint64_t node, const Estimate& estimate, NodeReport& report, Instant now) {
  size_t spoilt = 0;
  for (ChannelReport& channel : report.channels) {
    if (channel.counters.durations.sum_nanoseconds == 0 || !estimate.channels.contains(channel.name)) continue;
    channel.latency_skewed = true;
    ++spoilt;
  }
  if (spoilt == 0) return;
  const Sample best = estimate.best();
  const std::string process = peers_.describe(node);
  const bool ahead = best.offset > Duration{};
  problems_.state({.kind = Problems::Kind::kClockSkew, .peer = node, .detail = ahead ? "ahead" : "behind"},
                  "the clock of " + process + " is " + time_text(abs(best.offset)) + (ahead ? " ahead of" : " behind") +
                      " this node's, give or take " + time_text(best.error) +
                      ", so the latencies of its messages read " + (ahead ? "too low" : "too high") +
                      " by as much. Synchronise both hosts with PTP or NTP",
                  process, now + kSkewLasts);
}

}  // namespace fanfare::diagnosis
