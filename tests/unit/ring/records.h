// A small ring, and records to put in it.
#pragma once

#include "middleware/ring/memory.h"
#include "middleware/wire/record.h"

namespace fanfare {

inline constexpr uint64_t kCapacity = 64 << 10;
inline constexpr Mark kOrigin{(uint64_t{1} << 32) - 4096, 7};

inline RingMemory ring() { return RingMemory::create(kCapacity, {}, false); }

// Every byte after the header is the low byte of the sequence.
inline void write_record(std::byte* to, uint32_t length, Sequence sequence) {
  using wire::RecordHeader;
  std::memset(to, static_cast<uint8_t>(sequence), length);
  wire::store(to, RecordHeader{.length = length, .payload_offset = sizeof(RecordHeader), .sequence = sequence});
}

}  // namespace fanfare
