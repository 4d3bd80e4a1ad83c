// Checks a datagram once, so that the protocol can trust its shape and that its positions cannot overflow.
#pragma once

#include "middleware/wire/packets.h"
#include "middleware/wire/record.h"
#include "transport/transport.h"

namespace fanfare::wire {

enum class Verdict { kSound, kMalformed, kUnknownVersion, kOtherDomain };

// A run of structs in a packet, which need not be aligned.
template <typename T>
class Entries {
 public:
  explicit Entries(Bytes bytes) : bytes_(bytes) {}

  bool is_whole() const { return !bytes_.empty() && bytes_.size() % sizeof(T) == 0; }
  size_t size() const { return bytes_.size() / sizeof(T); }
  T operator[](size_t index) const { return load<T>(bytes_.data() + index * sizeof(T)); }

 private:
  Bytes bytes_;
};

struct DataPacket {
  DataHeader header;
  Bytes bytes;

  bool has(DataHeader::Flag flag) const { return (header.prefix.flags & flag) != 0; }
  Range range() const { return {header.position, header.position + bytes.size()}; }

  // Only if it has kStartsRecord.
  Mark first_record() const { return {header.position, load<RecordHeader>(bytes.data()).sequence}; }
};

struct ControlPacket {
  ControlHeader header;
  Bytes body;
};

// The first word of a DATA packet, less its flags, so that the common case takes one comparison.
constexpr uint64_t data_signature(uint32_t domain) {
  return std::bit_cast<uint64_t>(Prefix{.type = Type::kData, .domain = domain});
}

// Returns false for anything but a sound DATA packet of the signature's domain.
inline bool parse_data(Bytes datagram, uint64_t signature, DataPacket& packet) {
  constexpr uint64_t kFlagBits = uint64_t{0xff} << (8 * offsetof(Prefix, flags));
  if (datagram.size() <= sizeof(DataHeader) || (load<uint64_t>(datagram.data()) & ~kFlagBits) != signature)
    return false;
  packet.header = load<DataHeader>(datagram.data());
  const DataHeader& header = packet.header;
  if (header.length <= sizeof header || header.length > datagram.size() || header.position >= kPositionLimit) {
    return false;
  }
  packet.bytes = datagram.subspan(sizeof header, header.length - sizeof header);
  return !packet.has(DataHeader::kStartsRecord) ||
         (header.position % 8 == 0 && packet.bytes.size() >= sizeof(RecordHeader));
}

// For what `parse_data` refused.
Verdict parse_control(Bytes datagram, uint32_t domain, ControlPacket& packet);

}  // namespace fanfare::wire
