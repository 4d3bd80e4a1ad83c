#pragma once

#include "config/limits.h"

namespace fanfare {

// The bounds of a node's tables and queues. The simulator shrinks them, so that a short run fills each one.
struct TableSizes {
  size_t streams = limits::kStreams;
  size_t channels = limits::kChannels;
  size_t subscribers_per_stream = limits::kSubscribersPerStream;
  size_t local_subscribers = limits::kLocalSubscribers;
  size_t commands = 256;             // From the control thread to a rail.
  size_t rail_events = 1024;         // From a rail to the control thread.
  size_t forwarded_statuses = 4096;  // From another rail to the primary rail.
  size_t deadline_topics = limits::kDeadlineTopics;
};

}  // namespace fanfare
