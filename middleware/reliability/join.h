// Where a subscriber starts in a stream, and what one on the publisher's host gives the publisher to follow it by.
#pragma once

#include <fanfare/subscriber.h>

#include "middleware/reliability/timing.h"
#include "middleware/ring/log.h"

namespace fanfare {

// What a subscriber on this host reports through memory that only it writes.
struct alignas(64) LocalProgress {
  Shared<Position> consumed;
  Shared<uint8_t> lost;
  Shared<uint8_t> mapped;
  Shared<uint8_t> left;  // In good order. Its process may end before its socket has taken the message that says so.
};

// Where a subscriber wants to start.
struct JoinRequest {
  From from = From::kLive;
  Instant subscribed_at;
  Mark known;  // Where it stopped (`resume`), or else the first that it heard of the stream. Sequence 0: neither.
  bool resume = false;
};

// Where it does, given a heartbeat's view of the stream.
Mark choose_start(const JoinRequest& request, Instant born, Mark origin, Mark oldest, const Log::Tip& tip);

// Whether it is owed every message from there. Otherwise it may start later, if the log has moved on meanwhile.
inline bool guarantees_start(const JoinRequest& request, Instant born) {
  return request.resume || request.subscribed_at <= born;
}

struct LocalJoin {
  uint64_t subscriber = 0;
  uint64_t node = 0;
  uint32_t pid = 0;
  uint32_t slot = 0;
  bool observer = false;
  JoinRequest request;
  const LocalProgress* progress = nullptr;
};

}  // namespace fanfare
