#include "middleware/control/herald.h"

#include "config/text.h"

namespace fanfare {
namespace {

constexpr size_t kRememberedMismatches = 32;
constexpr size_t kUnreadLogLines = 4096;
constexpr size_t kLongestBacklog = 65'536;

Event mismatch_event(const std::string& channel, const std::string& text) {
  return {.kind = EventKind::kMismatch, .channel = channel, .text = text};
}

Event rail_event(size_t rail, bool up, const std::string& text) {
  return {.kind = up ? EventKind::kRailUp : EventKind::kRailDown, .rail = static_cast<int>(rail), .text = text};
}

LogLevel level_of(EventKind kind) {
  const bool routine =
      kind == EventKind::kSubscriberJoined || kind == EventKind::kSubscriberLeft || kind == EventKind::kRailUp;
  return routine ? LogLevel::kInfo : LogLevel::kWarning;
}

}  // namespace

void Herald::enlist(NoticeBox& box) {
  for (const auto& [rail, faults] : rail_faults_) {
    if (!faults.empty()) post(box, rail_event(rail, false, faults.begin()->second));
  }
  enlist(box, "");
}

void Herald::enlist(NoticeBox& box, const std::string& channel) {
  if (!audience_[&box].insert(channel).second) return;
  for (const Mismatch& mismatch : mismatches_) {
    if (mismatch.channel == channel) post(box, mismatch_event(channel, mismatch.text));
  }
}

void Herald::dismiss(NoticeBox& box) {
  audience_.erase(&box);
  backlogs_.erase(&box);
}

void Herald::tell(NoticeBox& box, const Event& event) {
  post(box, event);
  log(level_of(event.kind), to_string(event));
}

void Herald::tell_mismatch(const std::string& channel, const std::string& text) {
  counters_.add(Counter::kMismatches);
  if (mismatches_.size() == kRememberedMismatches) mismatches_.pop_front();
  const Event event = mismatch_event(channel, mismatches_.emplace_back(Mismatch{channel, printable(text)}).text);
  for (const auto& [box, channels] : audience_) {
    if (channels.contains(channel)) post(*box, event);
  }
  log(LogLevel::kWarning, to_string(event));
}

void Herald::tell_rail(size_t rail, Fault fault, bool over, const std::string& text) {
  const std::string safe = printable(text);
  std::map<Fault, std::string>& faults = rail_faults_[rail];
  faults[fault] = safe;
  if (over) faults.erase(fault);
  if (over && !faults.empty()) return log(LogLevel::kInfo, safe);
  const Event event = rail_event(rail, over, safe);
  for (const auto& [box, channels] : audience_) post(*box, event);
  log(level_of(event.kind), to_string(event));
}

void Herald::post(NoticeBox& box, const Event& event) {
  if (!box.post(event)) counters_.add(Counter::kEventsDropped);
}

void Herald::post_for_certain(NoticeBox& box, const Event& event) {
  if (!backlogs_.contains(&box) && box.post(event)) return;
  std::deque<KeptEvent>& backlog = backlogs_[&box];
  if (backlog.size() == kLongestBacklog) return counters_.add(Counter::kEventsDropped);
  backlog.push_back({event, std::string{event.channel}, std::string{event.text}});
}

bool Herald::flush() {
  bool moved = false;
  for (auto& [box, backlog] : backlogs_) {
    for (; !backlog.empty(); backlog.pop_front()) {
      Event event = backlog.front().event;
      event.channel = backlog.front().channel;
      event.text = backlog.front().text;
      if (!box->post(event)) break;
      moved = true;
    }
  }
  std::erase_if(backlogs_, [](const auto& backlog) { return backlog.second.empty(); });
  return moved && !backlogs_.empty();
}

void Herald::log(LogLevel level, std::string text) {
  if (log_.size() < kUnreadLogLines) {
    log_.push_back({level, std::move(text)});
  } else {
    counters_.add(Counter::kEventsDropped);
  }
}

}  // namespace fanfare
