// Each subscriber of each channel, as its publishers see it.
#pragma once

#include <string>
#include <vector>

#include "tools/top/history.h"

namespace fanfare::top {

// Worst first.
enum class SubscriberState { kUnreachable, kSilent, kAbsent, kEvicted, kSlow, kOk };

// A follower or an absentee of one stream.
struct Standing {
  const FollowerReport* report = nullptr;
  SubscriberState state = SubscriberState::kOk;
  bool was_silent = false;  // At the start of the window too.
};

std::vector<Standing> standings(const ChannelActivity& channel);

struct SubscriberRow {
  uint64_t node = 0;
  std::string process;
  std::string channel;
  std::string state;
  bool in_trouble = false;
  bool measured = false;  // A publisher announces the rest. Otherwise only the subscriber's own node tells of it.
  std::string path = "-";
  Duration lag_time{};
  uint64_t lag_messages = 0;
  uint64_t lag_bytes = 0;
  uint64_t naks = 0;
};

// Worst first. A subscriber of several publishers shows the worst of each figure.
std::vector<SubscriberRow> subscriber_rows(const std::vector<NodeActivity>& nodes);

}  // namespace fanfare::top
