// What two nodes send each other to test the path between them. It travels as the fields of DIRECTORY packets, which
// any release may be sent. docs/wire-format.md gives the bytes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "transport/transport.h"

namespace fanfare::diagnosis {

// A kind of packet that a caller can ask for, besides the answer. Each has the bit of its number in a mask.
enum Test : uint8_t {
  kDirectoryGroup,  // By multicast.
  kChannelGroup,    // By multicast, to a group that the call names.
  kFullSize,        // By unicast, padded to `packet_size`.
};
inline constexpr std::array kTests{kDirectoryGroup, kChannelGroup, kFullSize};
constexpr unsigned bit(Test test) { return 1U << test; }

// What one end knows of the calls on a path.
enum PathFlag : uint8_t {
  kUnanswered = 1,     // The sender's latest calls have had no answer.
  kBlocked = 2,        // That has gone on for too long to be loss.
  kCallsArrive = 4,    // In reply to kUnanswered: the sender gets those calls, so it is the answers that vanish.
  kCallsMissing = 8,   // In reply to kUnanswered: it does not.
  kFromPublisher = 16  // In a call: the sender publishes for the addressee, which should call it.
};

struct Probe {
  enum Kind : uint8_t { kCall = 1, kAnswer = 2, kTestPacket = 3 };

  Kind kind{};
  uint64_t addressee = 0;  // None in a test packet.
  uint64_t echo = 0;       // When the call was sent, on the caller's clock.
  unsigned flags = 0;      // A call's PathFlags.
  unsigned tests = 0;      // Those that a call asks for, that an answer has sent, or that a test packet is.
  unsigned failed = 0;     // In a call: the tests whose packets never come.
  uint32_t group = 0;      // For kChannelGroup.
  Duration held{};         // In an answer: since the call arrived.
  Duration wall_time{};    // In an answer: since 1970.
};

// Goes by multicast, so it arrives where calls do not.
struct PathNote {
  uint64_t addressee = 0;
  unsigned flags = 0;
};
inline constexpr size_t kNotesPerPart = 28;

// What a DIRECTORY packet holds for the path monitor.
struct PathPart {
  std::optional<Probe> probe;
  std::vector<PathNote> notes;
  bool starts_round = false;  // It is of a node's routine announcement, which only multicast brings.
};

// Each returns one item, to follow a part's header.
std::string encode(const Probe& probe);
std::string encode(const PathNote& note);

// Safe for any bytes. A malformed body holds nothing.
PathPart decode_path_part(Bytes body);

}  // namespace fanfare::diagnosis
