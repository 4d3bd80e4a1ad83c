#include "middleware/timeliness/deadlines.h"

#include "config/pattern.h"

namespace fanfare {
namespace {

constexpr std::string_view kTableFull =
    "it cannot be watched, and nor can further topics, since the subscriber has its limit of 16384 with a deadline. "
    "Spread them over several subscribers";
static_assert(limits::kDeadlineTopics == 16'384);

}  // namespace

Deadlines::Topic* Deadlines::find_or_add(std::string_view name, const TopicConfig& settings, Instant now) {
  name = name.substr(0, limits::kNameBytes);
  if (const auto known = by_name_.find(name); known != by_name_.end()) return &*known;
  shortest_ = std::min(shortest_, settings.deadline);
  if (free_.empty() && topics_.size() == most_topics_) {
    if (!std::exchange(was_full_, true)) refused_.emplace(name);
    return nullptr;
  }
  if (free_.empty()) free_.push_back(topics_.emplace_back());
  Topic& topic = free_.front();
  free_.pop_front();
  topic.name = Name{name};
  topic.settings = &settings;
  topic.due = now + settings.deadline;
  by_name_.insert(topic);
  waiting_.insert(waiting_.end(), topic);
  if (has_wildcard(name)) patterns_.push_back(topic);
  return &topic;
}

// These two return whether its deadline had been missed.
bool Deadlines::stop_waiting(Topic& topic) {
  if (!std::exchange(topic.missed, false)) {
    waiting_.erase(waiting_.iterator_to(topic));
    return false;
  }
  missed_.erase(missed_.iterator_to(topic));
  share_missed();
  return true;
}

bool Deadlines::remove(Topic& topic) {
  const bool missed = stop_waiting(topic);
  if (topic.ListHook<AsPattern>::is_linked()) patterns_.erase(patterns_.iterator_to(topic));
  by_name_.erase(by_name_.iterator_to(topic));
  free_.push_back(topic);
  return missed;
}

void Deadlines::retain(const std::function<bool(std::string_view)>& is_wanted) {
  for (auto next = by_name_.begin(); next != by_name_.end();) {
    Topic& topic = *next++;
    if (is_wanted(topic.name.text())) continue;
    remove(topic);
    was_full_ = false;
  }
}

// A handler may throw, subscribe or unsubscribe, so each step is finished before its event, and nothing is held across
// one.
void Deadlines::on_message(std::string_view topic, const TopicConfig& settings, Instant now, OnEvent on_event) {
  Topic* watched = find_or_add(topic, settings, now);
  for (auto next = patterns_.begin(); next != patterns_.end();) {
    Topic& pattern = *next++;
    if (pattern.settings != &settings || !matches(pattern.name.text(), topic) || &pattern == watched ||
        !remove(pattern))
      continue;
    emit(EventKind::kDeadlineRecovered, pattern.name, on_event);
    next = patterns_.begin();
    const auto still_there = by_name_.find(topic);
    watched = still_there != by_name_.end() ? &*still_there : nullptr;
  }
  if (watched == nullptr) return;
  const bool missed = stop_waiting(*watched);
  watched->due = now + settings.deadline;
  waiting_.insert(waiting_.end(), *watched);
  if (missed) emit(EventKind::kDeadlineRecovered, watched->name, on_event);
}

void Deadlines::report_missed(Instant time, OnEvent on_event) {
  if (const std::optional<Name> refused = std::exchange(refused_, {}))
    emit(EventKind::kDeadlineMissed, *refused, on_event, kTableFull);
  while (!waiting_.empty() && waiting_.begin()->due <= time) {
    Topic& topic = *waiting_.begin();
    waiting_.erase(waiting_.begin());
    topic.missed = true;
    missed_.push_back(topic);
    share_missed();
    emit(EventKind::kDeadlineMissed, topic.name, on_event);
  }
}

void Deadlines::emit(EventKind kind, const Name& name, OnEvent on_event, std::string_view text) {
  const Name lasting = name;
  counters_.add(kind == EventKind::kDeadlineMissed ? Counter::kDeadlineMisses : Counter::kDeadlineRecoveries);
  on_event({.kind = kind, .channel = lasting.text(), .text = text});
}

void Deadlines::share_missed() {
  if (!missed_.empty()) longest_missed_.set(missed_.front().name.text());
  missed_count_.set(missed_.size());
}

}  // namespace fanfare
