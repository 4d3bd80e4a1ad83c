// Where a subscriber gets one stream's records from: its windows, or the publisher's own log. Subscriber's thread only.
#pragma once

#include <fanfare/event.h>

#include <optional>

#include "middleware/sync/shared.h"
#include "middleware/wire/record.h"
#include "transport/transport.h"

namespace fanfare {

// What a source has at a position.
struct ReadResult {
  enum class Kind : uint8_t {
    kIdle,      // Nothing, and nothing is known to be on its way.
    kAwaiting,  // Nothing yet.
    kRecords,   // `records` start with a whole record, and stay unchanged until the next call.
    kLoss,      // Go on at `to`.
    kSilent,    // The publisher has stopped, but may carry on.
    kEnded,
    kVanished,
  };

  Kind kind = Kind::kIdle;
  bool overdue = false;     // Report the loss without waiting for more.
  bool guaranteed = false;  // The range is a loss even if it comes before the first message.
  LossCause cause = LossCause::kNone;
  Bytes records;
  Mark to;
};

class RecordSource {
 public:
  virtual ~RecordSource() = default;

  virtual ReadResult next(Position position) = 0;

  // The newest whole record, if there is one after `position`.
  virtual std::optional<Mark> newest(Position position) = 0;

  // Where the subscriber says how far it has read.
  virtual Shared<Position>& consumed() = 0;

  // The subscriber has been told of a loss.
  virtual void on_loss() {}
};

}  // namespace fanfare
