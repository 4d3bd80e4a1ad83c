// A stream's bytes on the subscriber's side. One rail writes packets at their positions and publishes how far whole
// records reach; one subscriber reads them in place.
#pragma once

#include <fanfare/event.h>

#include <array>

#include "middleware/ring/memory.h"
#include "middleware/sync/shared.h"

namespace fanfare {

// A range that this window will never hold.
struct Skip {
  Position from = 0;
  Mark to;                             // Its sequence is set only for a loss.
  LossCause cause = LossCause::kNone;  // kNone: another rail's window has it.
  bool overdue = false;                // Loss has gone on for long. Report it without waiting for its end.
  bool started = false;  // The rails count it as a loss, so it must not merely move a late joiner's start.
};

class Window {
 public:
  static constexpr Position kNoRecord = ~Position{0};

  Window(RingMemory memory, Position start) : memory_(std::move(memory)), complete_(start) {}

  std::byte* at(Position position) const { return memory_.at(position); }
  uint64_t capacity() const { return memory_.capacity(); }

  const RingMemory& memory() const { return memory_; }

  // Everything before this is whole records or skips. Load it before looking for a skip.
  Position complete() const { return complete_.get(); }

  // The last whole record, or kNoRecord.
  Position newest() const { return newest_.get(); }

  // ---- The rail.

  void publish(Position newest, Position complete) {
    complete_.set(complete);
    newest_.set(newest);
  }

  // Swaps the ring for another of its size, keeping the bytes of `unpublished`. The subscriber must have consumed
  // everything before `complete`: it then reads no byte, and not the ring's address, until more is published.
  void swap_memory(RingMemory& other, Range unpublished) {
    std::memcpy(other.at(unpublished.begin), at(unpublished.begin), unpublished.size());
    std::swap(memory_, other);
  }

  size_t room_for_skips() const { return skips_.size() - (skips_written_.get() - skips_read_.get()); }

  // Returns false if the subscriber has too many skips left to read.
  [[nodiscard]] bool publish(const Skip& skip) {
    const uint32_t count = skips_written_.get();
    if (count - skips_read_.get() == skips_.size()) return false;
    skips_[count % skips_.size()] = skip;
    skips_written_.set(count + 1);
    complete_.set(skip.to.position);
    return true;
  }

  // ---- The subscriber.

  bool has_skips() const { return skips_read_.get() != skips_written_.get(); }

  // The first skip that ends after `position`, or null. Earlier ones are dropped.
  const Skip* skip_after(Position position) {
    for (uint32_t read = skips_read_.get(); read != skips_written_.get(); skips_read_.set(++read)) {
      const Skip& skip = skips_[read % skips_.size()];
      if (skip.to.position > position) return &skip;
    }
    return nullptr;
  }

 private:
  RingMemory memory_;
  alignas(kFalseSharingBytes) Shared<Position> complete_;
  Shared<Position> newest_{kNoRecord};
  Shared<uint32_t> skips_written_;
  alignas(kFalseSharingBytes) Shared<uint32_t> skips_read_;  // By the subscriber.
  std::array<Skip, 256> skips_;
};

}  // namespace fanfare
