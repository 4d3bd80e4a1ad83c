#pragma once

#include "middleware/ring/memory.h"
#include "middleware/wire/parse.h"

namespace fanfare {

// Keeps a new stream's first packets while the control thread makes its windows. Without it every stream would start
// with repairs, and a best-effort one with loss.
class Stash {
 public:
  explicit Stash(const Placement& placement) : memory_(Mapping::anonymous(kBytes, placement)) {}

  // Returns false if it is full.
  bool keep(const wire::DataPacket& packet) {
    if (used_ + packet.header.length > kBytes) return false;
    wire::store(memory_.data() + used_, packet.header);
    std::memcpy(memory_.data() + used_ + sizeof packet.header, packet.bytes.data(), packet.bytes.size());
    used_ += packet.header.length;
    return true;
  }

  template <typename Visit>
  void replay(uint64_t stream, Visit&& visit) const {
    for (size_t offset = 0; offset < used_;) {
      const auto header = wire::load<wire::DataHeader>(memory_.data() + offset);
      const Bytes bytes{memory_.data() + offset + sizeof header, header.length - sizeof header};
      if (header.stream == stream) visit(wire::DataPacket{header, bytes});
      offset += header.length;
    }
  }

  // It empties when the last stream that kept packets has let go.
  void hold() { ++holders_; }
  void let_go() {
    if (--holders_ == 0) used_ = 0;
  }

 private:
  static constexpr size_t kBytes = 4 << 20;

  Mapping memory_;
  size_t used_ = 0;
  size_t holders_ = 0;
};

}  // namespace fanfare
