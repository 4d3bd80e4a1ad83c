#include "tools/top/subscribers.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "tools/top/figures.h"
#include "tools/top/problems.h"

namespace fanfare::top {
namespace {

// A subscriber that polls once a second is not slow.
constexpr Duration kSlowLag = std::chrono::seconds{2};

// A node's own count of its subscribers is a number from the network, so the rows that it can ask for are limited.
constexpr uint32_t kMostRowsOfANode = 64;

constexpr std::array<std::string_view, 6> kStateNames{"unreachable", "silent", "absent", "evicted", "slow", "ok"};

bool is_behind(const StreamReport& stream, const FollowerReport& follower, Duration slow_lag) {
  return follower.evicted || follower.lag_time >= slow_lag ||
         (stream.buffer_bytes > 0 && follower.lag_bytes >= stream.buffer_bytes / 2);
}

// One burst is no slowness.
bool was_behind(const ChannelReport& earlier, uint64_t subscriber) {
  for (const StreamReport& stream : earlier.streams) {
    for (const FollowerReport& follower : stream.followers) {
      if (follower.subscriber == subscriber && is_behind(stream, follower, kSlowLag / 2)) return true;
    }
  }
  return false;
}

bool was_silent(const ChannelReport& earlier, uint64_t subscriber) {
  const auto matches = [&](const FollowerReport& one) { return one.subscriber == subscriber && one.silent; };
  return std::any_of(earlier.streams.begin(), earlier.streams.end(), [&](const StreamReport& stream) {
    return std::any_of(stream.followers.begin(), stream.followers.end(), matches) ||
           std::any_of(stream.absentees.begin(), stream.absentees.end(), matches);
  });
}

SubscriberState judge(const ChannelActivity& channel, const StreamReport& stream, const FollowerReport& follower) {
  if (follower.unreachable) return SubscriberState::kUnreachable;
  if (follower.silent) return SubscriberState::kSilent;
  if (follower.evicted) return SubscriberState::kEvicted;
  const bool slow = is_behind(stream, follower, kSlowLag) && was_behind(*channel.earlier, follower.subscriber);
  return slow ? SubscriberState::kSlow : SubscriberState::kOk;
}

class RowMaker {
 public:
  explicit RowMaker(const std::vector<NodeActivity>& nodes) {
    for (const NodeActivity& node : nodes) heard_[node.report->node] = &node;
  }

  void add_measured(const ChannelActivity& channel) {
    const std::string& name = channel.report->name;
    for (const Standing& standing : standings(channel)) {
      const FollowerReport* follower = standing.report;
      const SubscriberState state = standing.state;
      const auto [place, is_new] = places_.try_emplace({name, follower->subscriber}, rows_.size());
      if (is_new) {
        ++measured_[{name, follower->node}];
        rows_.push_back({state, {.node = follower->node, .process = describe(*follower), .channel = name}});
      }
      auto& [worst, row] = rows_[place->second];
      worst = std::min(worst, state);
      row.measured = true;
      row.path = follower->local ? "memory" : "rails";
      row.lag_time = std::max(row.lag_time, follower->lag_time);
      row.lag_messages = std::max(row.lag_messages, follower->lag_messages);
      row.lag_bytes = std::max(row.lag_bytes, follower->lag_bytes);
      row.naks += follower->naks;
    }
  }

  // Observers, subscribers with no publisher, and those that are too healthy for a busy publisher to announce.
  void add_unmeasured(const NodeActivity& node, const ChannelReport& channel) {
    const SubscriberState state = node.is_silent() ? SubscriberState::kSilent : SubscriberState::kOk;
    SubscriberRow row{.node = node.report->node, .process = process_of(*node.report), .channel = channel.name};
    const uint32_t measured = std::min(measured_[{channel.name, row.node}], channel.subscribers);
    rows_.insert(rows_.end(), std::min(channel.subscribers - measured, kMostRowsOfANode), {state, row});
    if (state == SubscriberState::kOk) row.state = "observer";
    rows_.insert(rows_.end(), std::min(channel.observers, kMostRowsOfANode), {state, row});
  }

  std::vector<SubscriberRow> worst_first() {
    std::stable_sort(rows_.begin(), rows_.end(), [](const auto& a, const auto& b) {
      // The healthy keep their places from one view to the next.
      const auto lag = [](const auto& one) {
        return one.first == SubscriberState::kOk ? 0 : -one.second.lag_time.count();
      };
      return std::pair{std::pair{a.first, lag(a)}, std::tie(a.second.channel, a.second.process)} <
             std::pair{std::pair{b.first, lag(b)}, std::tie(b.second.channel, b.second.process)};
    });
    std::vector<SubscriberRow> rows;
    for (auto& [state, row] : rows_) {
      if (row.state.empty()) row.state = kStateNames[static_cast<size_t>(state)];
      row.in_trouble = state != SubscriberState::kOk;
      rows.push_back(std::move(row));
    }
    return rows;
  }

 private:
  std::string describe(const FollowerReport& follower) const {
    if (heard_.contains(follower.node)) return process_of(*heard_.at(follower.node)->report);
    return follower.process.empty() ? "node " + id_text(follower.node) : follower.process;
  }

  std::map<uint64_t, const NodeActivity*> heard_;
  std::map<std::pair<std::string_view, uint64_t>, size_t> places_;      // By channel and subscriber.
  std::map<std::pair<std::string_view, uint64_t>, uint32_t> measured_;  // By channel and node.
  std::vector<std::pair<SubscriberState, SubscriberRow>> rows_;
};

}  // namespace

std::vector<Standing> standings(const ChannelActivity& channel) {
  std::vector<Standing> all;
  for (const StreamReport& stream : channel.report->streams) {
    for (const FollowerReport& follower : stream.followers)
      all.push_back({&follower, judge(channel, stream, follower)});
    for (const FollowerReport& absentee : stream.absentees) {
      all.push_back({&absentee, std::min(judge(channel, stream, absentee), SubscriberState::kAbsent)});
    }
  }
  for (Standing& one : all) one.was_silent = one.report->silent && was_silent(*channel.earlier, one.report->subscriber);
  return all;
}

std::vector<SubscriberRow> subscriber_rows(const std::vector<NodeActivity>& nodes) {
  RowMaker maker{nodes};
  for (const NodeActivity& node : nodes) {
    for (const ChannelActivity& channel : node.channels) maker.add_measured(channel);
  }
  for (const NodeActivity& node : nodes) {
    for (const ChannelReport& channel : node.report->channels) maker.add_unmeasured(node, channel);
  }
  return maker.worst_first();
}

}  // namespace fanfare::top
