// A message as it lies in a log, a packet and a window: a header, an optional send time, an optional topic name,
// optional fields and the payload, each starting on a multiple of 8 bytes.
#pragma once

#include "middleware/wire/packets.h"

namespace fanfare::wire {

constexpr uint64_t align8(uint64_t size) { return (size + 7) & ~uint64_t{7}; }

struct RecordHeader {
  enum Flag : uint8_t {
    kTimestamped = 1,  // Nanoseconds since 1970 follow the header.
    kPadding = 2,      // Not a message. Without the field kDropped it takes no sequence, and receivers pass over it.
    kHasFields = 4,    // They follow the topic: wire/fields.h.
  };

  uint32_t length = 0;          // From the header's start to the payload's end.
  uint16_t payload_offset = 0;  // From the header's start.
  uint8_t topic_length = 0;     // 0 unless the channel is shared.
  uint8_t flags = 0;
  Sequence sequence = 0;

  uint64_t footprint() const { return align8(length); }
  size_t topic_offset() const { return sizeof(RecordHeader) + ((flags & kTimestamped) != 0 ? 8 : 0); }

  // Whether every part lies inside the record, and the payload is aligned as the API promises.
  bool is_sound() const {
    return topic_offset() + topic_length <= payload_offset && payload_offset <= length && payload_offset % 8 == 0;
  }
};

static_assert(sizeof(RecordHeader) == 16);

inline constexpr uint64_t kMaxRecordOverhead = sizeof(RecordHeader) + 8 + 256;

constexpr uint64_t max_payload(uint64_t capacity) { return capacity / 4; }
constexpr uint64_t max_record(uint64_t capacity) { return max_payload(capacity) + kMaxRecordOverhead; }

}  // namespace fanfare::wire
