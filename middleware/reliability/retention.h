// Decides how much of a stream's log is still offered: what may be overwritten, and what has outlived its `lifespan`.
#pragma once

#include "middleware/reliability/send_stream.h"
#include "middleware/timeliness/expiry.h"

namespace fanfare {

class Retention {
 public:
  explicit Retention(SendStream& send_stream)
      : send_stream_(send_stream), expiry_(send_stream.settings->lifespan, send_stream.log.origin().position) {}

  // Both return when to call again. Nothing is reclaimed from `hold` on, or at all during the stream's start. A joining
  // subscriber prolongs the start to `joining_until`.
  Instant reclaim(Position hold, Instant joining_until, Instant now);
  Instant expire(Instant now);

  // Whether `hold` kept the last `reclaim` from making room for the largest message.
  bool is_short_of_room() const { return short_of_room_; }

 private:
  SendStream& send_stream_;
  Expiry expiry_;
  Backoff held_poll_;
  bool short_of_room_ = false;
};

}  // namespace fanfare
