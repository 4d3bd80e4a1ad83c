#include "middleware/diagnosis/probe.h"

#include <algorithm>

#include "middleware/directory/fields.h"
#include "middleware/directory/schema.h"

namespace fanfare::diagnosis {
namespace {

using directory::FieldWriter;
using directory::PartField;
using directory::read_fields;

enum class ProbeField : uint64_t {
  kKind = 1,
  kAddressee = 2,
  kEcho = 3,
  kFlags = 4,
  kTests = 5,
  kFailed = 6,
  kGroup = 7,
  kHeld = 8,
  kWallTime = 9,
};
enum class NoteField : uint64_t { kAddressee = 1, kFlags = 2 };

static_assert(kNotesPerPart * (6 + directory::kMaxVarintBytes) <= directory::kMaxItemsBytes);

// Sums and differences of such times cannot overflow.
Duration time_of(uint64_t nanoseconds) { return Duration{nanoseconds % wire::kPositionLimit}; }

// clang-format off

Probe read_probe(std::string_view in) {
  Probe probe;
  const bool whole = read_fields<ProbeField>(in, [&](const auto& field) {
    switch (field.id) {
      case ProbeField::kKind: probe.kind = static_cast<Probe::Kind>(std::min<uint64_t>(field.number, 0xff)); break;
      case ProbeField::kAddressee: probe.addressee = field.number; break;
      case ProbeField::kEcho: probe.echo = field.number % wire::kPositionLimit; break;
      case ProbeField::kFlags: probe.flags = field.number32(); break;
      case ProbeField::kTests: probe.tests = field.number32(); break;
      case ProbeField::kFailed: probe.failed = field.number32(); break;
      case ProbeField::kGroup: probe.group = field.number32(); break;
      case ProbeField::kHeld: probe.held = time_of(field.number); break;
      case ProbeField::kWallTime: probe.wall_time = time_of(field.number); break;
    }
  });
  return whole ? probe : Probe{};
}

PathNote read_note(std::string_view in) {
  PathNote note;
  read_fields<NoteField>(in, [&](const auto& field) {
    switch (field.id) {
      case NoteField::kAddressee: note.addressee = field.number; break;
      case NoteField::kFlags: note.flags = field.number32(); break;
    }
  });
  return note;
}

// clang-format on

}  // namespace

std::string encode(const Probe& probe) {
  FieldWriter out;
  out.number(ProbeField::kKind, probe.kind)
      .number(ProbeField::kAddressee, probe.addressee)
      .number(ProbeField::kEcho, probe.echo)
      .number(ProbeField::kFlags, probe.flags)
      .number(ProbeField::kTests, probe.tests)
      .number(ProbeField::kFailed, probe.failed)
      .number(ProbeField::kGroup, probe.group)
      .number(ProbeField::kHeld, probe.held.count())
      .number(ProbeField::kWallTime, probe.wall_time.count());
  return FieldWriter{}.bytes(PartField::kProbe, out.str()).str();
}

std::string encode(const PathNote& note) {
  FieldWriter out;
  out.number(NoteField::kAddressee, note.addressee).number(NoteField::kFlags, note.flags);
  return FieldWriter{}.bytes(PartField::kPathNote, out.str()).str();
}

PathPart decode_path_part(Bytes body) {
  PathPart part;
  const std::string_view in{reinterpret_cast<const char*>(body.data()), body.size()};
  const bool whole = read_fields<PartField>(in, [&](const auto& field) {
    if (field.id == PartField::kProbe) part.probe = read_probe(field.bytes);
    if (field.id == PartField::kPathNote) part.notes.push_back(read_note(field.bytes));
    if (field.id == PartField::kRailState) part.starts_round = true;
  });
  return whole ? part : PathPart{};
}

}  // namespace fanfare::diagnosis
