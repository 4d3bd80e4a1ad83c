#pragma once

#include <utility>

#include "middleware/ring/memory.h"
#include "middleware/wire/parse.h"

namespace fanfare {

// Keeps a new stream's first packets while the control thread makes its windows. Without this buffer every stream would
// start with repairs, and a best-effort stream with loss.
class EarlyPacketBuffer {
 public:
  explicit EarlyPacketBuffer(const Placement& placement) : memory_(Mapping::anonymous(kBytes, placement)) {}

  // Returns false if the buffer is full. `is_held(stream)` says whose packets must survive compaction.
  template <typename IsHeld>
  bool keep(wire::DataPacket packet, IsHeld&& is_held) {
    if (used_ + packet.length() > kBytes && std::exchange(has_garbage_, false)) compact(is_held);
    if (used_ + packet.length() > kBytes) return false;
    std::memcpy(memory_.data() + used_, packet.whole().data(), packet.length());
    used_ += packet.length();
    return true;
  }

  template <typename Visit>
  void replay(uint64_t stream, Visit&& visit) const {
    for (size_t offset = 0; offset < used_;) {
      const wire::DataPacket packet{memory_.data() + offset};
      if (packet.stream() == stream) visit(packet);
      offset += packet.length();
    }
  }

  // The buffer empties when the last stream that holds it has released it.
  void hold() { ++holders_; }
  void release() {
    has_garbage_ = --holders_ != 0;
    if (holders_ == 0) used_ = 0;
  }

 private:
  static constexpr size_t kBytes = 4 << 20;

  template <typename IsHeld>
  void compact(IsHeld&& is_held) {
    const size_t end = std::exchange(used_, 0);
    for (size_t offset = 0; offset < end;) {
      const wire::DataPacket packet{memory_.data() + offset};
      const size_t length = packet.length();
      if (is_held(packet.stream()))
        std::memmove(memory_.data() + std::exchange(used_, used_ + length), packet.whole().data(), length);
      offset += length;
    }
  }

  Mapping memory_;
  bool has_garbage_ = false;
  size_t used_ = 0;
  size_t holders_ = 0;
};

}  // namespace fanfare
