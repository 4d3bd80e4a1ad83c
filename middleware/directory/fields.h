// The directory's encoding: a run of numbered fields, each a varint or a string of bytes. A reader can pass over a
// field that it does not know, so later releases can add some.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fanfare::directory {

inline constexpr size_t kMaxVarintBytes = 10;

class FieldWriter {
 public:
  // Zero and the empty string are what a missing field means, so they are left out.
  template <typename Id>
  FieldWriter& number(Id id, uint64_t value) {
    if (value == 0) return *this;
    varint(static_cast<uint64_t>(id) * 2);
    varint(value);
    return *this;
  }

  template <typename Id>
  FieldWriter& bytes(Id id, std::string_view value) {
    if (value.empty()) return *this;
    varint(static_cast<uint64_t>(id) * 2 + 1);
    varint(value.size());
    out_ += value;
    return *this;
  }

  const std::string& str() const { return out_; }

 private:
  void varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) out_ += static_cast<char>(value | 0x80);
    out_ += static_cast<char>(value);
  }

  std::string out_;
};

// Only one of `number` and `bytes` is set, so a field of the wrong kind reads as a missing one.
template <typename Id>
struct Field {
  Id id{};
  uint64_t number = 0;
  std::string_view bytes;

  uint32_t number32() const { return static_cast<uint32_t>(number); }
};

// Takes a varint from the front of `in`. Returns false if it is cut short or too long.
inline bool take_varint(std::string_view& in, uint64_t& value) {
  value = 0;
  for (size_t i = 0; i < in.size() && i < kMaxVarintBytes; ++i) {
    const auto byte = static_cast<uint8_t>(in[i]);
    value |= uint64_t{byte & 0x7fU} << (7 * i);
    if (byte < 0x80) {
      in.remove_prefix(i + 1);
      return true;
    }
  }
  return false;
}

// Visits each field in turn. Returns false, having visited those before it, at one that is malformed. `Id` is 64 bits
// wide, so that no unknown field can pass for a known one.
template <typename Id, typename Visit>
bool read_fields(std::string_view in, const Visit& visit) {
  static_assert(sizeof(Id) == sizeof(uint64_t));
  while (!in.empty()) {
    uint64_t key = 0;
    uint64_t value = 0;
    if (!take_varint(in, key) || !take_varint(in, value)) return false;
    const auto id = static_cast<Id>(key / 2);
    if (key % 2 == 0) {
      visit(Field<Id>{.id = id, .number = value});
      continue;
    }
    if (value > in.size()) return false;
    visit(Field<Id>{.id = id, .bytes = in.substr(0, value)});
    in.remove_prefix(value);
  }
  return true;
}

}  // namespace fanfare::directory
