// The stream that the scenarios carry. Each record follows from its sequence, so a reader can check any word alone.
#pragma once

#include "tests/unit/memory_model/instrumented.h"

#include "middleware/wire/record.h"

namespace fanfare {

inline constexpr Mark kOrigin{4096 - 64, 0};

// Records of 24 and 48 bytes take turns, so that a later lap puts payload where a header was.
constexpr uint64_t footprint_of(Sequence sequence) { return sequence % 2 == 0 ? 24 : 48; }

constexpr Mark mark_of(Sequence sequence) {
  return {kOrigin.position + sequence / 2 * 72 + sequence % 2 * 24, sequence};
}

constexpr uint64_t payload_word(Sequence sequence, uint64_t offset) { return sequence << 32 | offset; }

inline void write_record(std::byte* record, Sequence sequence) {
  const auto length = static_cast<uint32_t>(footprint_of(sequence));
  wire::store(record, wire::RecordHeader{.length = length, .payload_offset = 16, .sequence = sequence});
  for (uint64_t offset = 16; offset < length; offset += 8) wire::store(record + offset, payload_word(sequence, offset));
}

// Checks the record that is due at `next`, and returns the mark after it.
inline Mark read_record(const std::byte* record, Mark next) {
  const auto header = wire::load<wire::RecordHeader>(record);
  memory_model::require(header.sequence == next.sequence && header.length == footprint_of(next.sequence),
                        "the header is the one that was written at this position");
  for (uint64_t offset = 16; offset < header.length; offset += 8) {
    memory_model::require(wire::load<uint64_t>(record + offset) == payload_word(next.sequence, offset),
                          "the payload is the one that was written at this position");
  }
  return mark_of(next.sequence + 1);
}

// Checks a mark that a reader is told to go on at, and returns it.
inline Mark move_on(Mark from, Mark to) {
  memory_model::require(to.sequence > from.sequence && to.position == mark_of(to.sequence).position,
                        "a reader moves forward, to a record's true position and sequence");
  return to;
}

}  // namespace fanfare
