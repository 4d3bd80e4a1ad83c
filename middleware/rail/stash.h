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
  bool keep(wire::DataPacket packet) {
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
