// What two nodes on one host say to each other over a Unix socket. The subscribing node connects.
#pragma once

#include <array>
#include <string_view>

#include "middleware/wire/packets.h"

namespace fanfare {

struct Letter {
  enum class Kind : uint8_t {
    // From the subscribing node.
    kSeat = 1,  // `subscriber`, `node`, `pid`. Brings the board and the event descriptor.
    kUnseat,    // `subscriber`.
    kAttach,    // `subscriber`, `stream`, `slot`, `from`, both times, `mark`, kObserver, kResume.
    kDetach,    // `subscriber`, `stream`.

    // From the publishing node.
    kOffer,     // `stream`, `channel`, `name`.
    kWithdraw,  // `stream`.
    kGrant,     // `subscriber`, `stream`, `slot`, `mark`, `capacity`, kFirm, kInPlace. Brings the log.
    kRefuse,    // `subscriber`, `stream`.
    kPulse,
  };
  enum Flag : uint8_t { kObserver = 1, kResume = 2, kFirm = 4, kInPlace = 8 };

  bool has(Flag flag) const { return (flags & flag) != 0; }
  std::string_view channel_name() const { return {name.data(), ::strnlen(name.data(), name.size())}; }

  uint8_t version = wire::kVersion;  // It covers the layouts of the log and the board too.
  Kind kind{};
  uint8_t flags = 0;
  uint8_t from = 0;
  uint32_t slot = 0;
  uint32_t pid = 0;
  uint32_t reserved = 0;
  uint64_t node = 0;
  uint64_t subscriber = 0;
  uint64_t stream = 0;
  uint64_t channel = 0;
  uint64_t age_nanoseconds = 0;
  uint64_t subscribed_at = 0;  // In nanoseconds on the monotonic clock.
  uint64_t capacity = 0;
  Mark mark;
  std::array<char, 208> name{};
};

static_assert(std::has_unique_object_representations_v<Letter>);

}  // namespace fanfare
