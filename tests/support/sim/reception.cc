#include "tests/support/sim/reception.h"

#include "middleware/wire/record.h"

namespace fanfare::sim {

void Reception::on_arrival(size_t rail, const Packet& packet, Arrival arrival, Instant now) {
  if (!packet.made_by_node) return;
  if (packet.is_new_data()) on_data(runs_[{packet.read<wire::DataHeader>().stream, rail}], packet, arrival);
  if (arrival != Arrival::kQueued) return;
  if (packet.is(wire::Type::kData)) hear(packet.read<wire::DataHeader>().stream, now);
  if (packet.is(wire::Type::kDirectory)) on_announcement(packet);
  if (!packet.is(wire::Type::kHeartbeat)) return;
  for (size_t at = sizeof(wire::ControlHeader); at < packet.bytes.size(); at += sizeof(wire::Heartbeat)) {
    const auto beat = packet.read<wire::Heartbeat>(at);
    hear(beat.stream, now);
    Run& run = runs_[{beat.stream, rail}];
    const bool reports_data = (beat.flags & (wire::Heartbeat::kAnswer | wire::Heartbeat::kStandby)) == 0;
    run.broken |= reports_data && beat.sent > std::max(run.end, beat.origin.position);
    streams_[beat.stream].had_gap |= run.broken;
    const bool has_all = !run.broken && !run.dropped && run.end == beat.head.position;
    streams_[beat.stream].whole |= has_all && (beat.flags & wire::Heartbeat::kClosed) != 0;
  }
}

void Reception::on_data(Run& run, const Packet& packet, Arrival arrival) {
  const auto header = packet.read<wire::DataHeader>();
  const bool follows = run.end == 0 ? header.position == packet.from->origin : header.position == run.end;
  run.broken |= !follows || arrival == Arrival::kQueueFull;
  run.dropped |= arrival == Arrival::kQueueFullWhileHeld;
  streams_[header.stream].had_gap |= run.broken;
  if (run.broken) return;
  run.end = header.position + packet.bytes.size() - sizeof header;
  if ((header.prefix.flags & wire::DataHeader::kStartsRecord) == 0) return;
  uint64_t& intact_until = streams_[header.stream].intact_until;
  intact_until = std::max(intact_until, packet.read<wire::RecordHeader>(sizeof header).sequence);
}

// A stream's entry is field 12, of bytes, and starts with its id: field 1, a varint. Bytes that only look like one
// give an id that nobody asks about.
void Reception::on_announcement(const Packet& packet) {
  const auto byte = [&](size_t at) { return at < packet.bytes.size() ? packet.read<uint8_t>(at) : uint8_t{0}; };
  for (size_t at = sizeof(wire::ControlHeader); at < packet.bytes.size(); ++at) {
    if (byte(at) != 2 * 12 + 1 || byte(at + 2) != 2 * 1) continue;
    uint64_t stream = 0;
    for (size_t digit = 0; digit < 10; ++digit) {
      stream |= uint64_t{byte(at + 3 + digit) & 0x7fU} << 7 * digit;
      if (byte(at + 3 + digit) < 0x80) break;
    }
    streams_[stream].named = true;
  }
}

void Reception::hear(uint64_t id, Instant now) {
  Stream& stream = streams_[id];
  if (stream.heard) stream.longest_silence = std::max(stream.longest_silence, now - stream.heard_at);
  stream.heard = true;
  stream.heard_at = now;
}

}  // namespace fanfare::sim
