#include "middleware/diagnosis/lag_history.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fanfare::diagnosis {
namespace {

constexpr size_t kMostSamples = 64;

double share(uint64_t part, uint64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

}  // namespace

void LagHistory::add(Progress progress, Instant now) {
  const Instant from = std::exchange(sampled_at_, now);
  const Progress& last = samples_.back().progress;
  progress.sent = std::clamp(progress.sent, last.sent, progress.published);
  if (progress.published == last.published && progress.sent == last.sent) {
    samples_.back().progress.messages = progress.messages;  // The count may have trailed the position.
    return;
  }
  if (samples_.size() == kMostSamples) {
    // Merge where it blurs least, for the age of the samples.
    const auto blur = [&](size_t i) {
      return share((samples_[i + 1].to - samples_[i].from).count(), (now - samples_[i].from).count() + 1);
    };
    size_t least = 1;
    for (size_t i = 2; i + 1 < samples_.size(); ++i) least = blur(i) < blur(least) ? i : least;
    merge_into_next(least);
  }
  samples_.push_back({from, now, progress});
}

void LagHistory::merge_into_next(size_t index) {
  samples_[index + 1].from = samples_[index].from;
  samples_.erase(samples_.begin() + static_cast<ptrdiff_t>(index));
}

void LagHistory::forget_before(Position position) {
  while (samples_.size() > 2 && samples_[2].progress.published <= position) merge_into_next(1);
}

double LagHistory::messages_before(Position position) const {
  for (size_t i = 1; i < samples_.size(); ++i) {
    const Progress& before = samples_[i - 1].progress;
    const Progress& next = samples_[i].progress;
    if (position >= next.published) continue;
    if (position <= before.published) return static_cast<double>(before.messages);
    return std::lerp(static_cast<double>(before.messages), static_cast<double>(next.messages),
                     share(position - before.published, next.published - before.published));
  }
  return static_cast<double>(samples_.back().progress.messages);
}

uint64_t LagHistory::messages_in(Range range) const {
  return range.empty() ? 0 : std::max(std::llround(messages_before(range.end) - messages_before(range.begin)), 1LL);
}

Instant LagHistory::time_of(Position position, Position Progress::*measure) const {
  position = std::max(position, samples_.front().progress.*measure);
  for (size_t i = 1; i < samples_.size(); ++i) {
    const Progress& before = samples_[i - 1].progress;
    const Sample& sample = samples_[i];
    if (position >= sample.progress.*measure) continue;
    // A message is dated by its end, so that a lone one does not look older than it is.
    const double done = share(position - before.*measure, sample.progress.*measure - before.*measure) +
                        share(1, std::max<uint64_t>(sample.progress.messages - before.messages, 1));
    return sample.from + std::chrono::duration_cast<Duration>((sample.to - sample.from) * std::min(done, 1.0));
  }
  return kEndOfTime;
}

}  // namespace fanfare::diagnosis
