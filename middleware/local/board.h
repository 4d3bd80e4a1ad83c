// What a subscriber shows the publishers on its host: whether it sleeps, and how far it has read each stream. Only the
// subscriber's process can write it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "middleware/reliability/join.h"
#include "middleware/ring/memory.h"
#include "middleware/sync/ready_set.h"
#include "middleware/sync/sleep.h"

namespace fanfare {

struct BoardLayout {
  alignas(kFalseSharingBytes) NapCount naps;
  alignas(kFalseSharingBytes) std::array<LocalProgress, limits::kStreams> streams;
};

class Board {
 public:
  Board();  // Throws Error.

  int file() const { return file_.get(); }
  NapCount& naps() { return layout().naps; }
  LocalProgress& progress(uint32_t slot) { return layout().streams[slot]; }

  // Slots are used in rotation, so a publisher is long done with one before it means another stream.
  uint32_t take_slot();
  void free_slot(uint32_t slot) {
    progress(slot).left.set(1);
    taken_[slot] = false;
  }

 private:
  BoardLayout& layout() { return *reinterpret_cast<BoardLayout*>(mapping_.data()); }

  Descriptor file_;
  Mapping mapping_;
  std::vector<bool> taken_ = std::vector<bool>(limits::kStreams);
  uint32_t next_slot_ = 0;
};

// The publishing node's views of its local subscribers' boards. A seat's address and descriptor stay valid for good,
// and are replaced in place for its next occupant, so publishers and rails use them without any hand-shake.
class Seats {
 public:
  explicit Seats(size_t count) : count_(count) {}

  // A seat's number. The seat is taken for as long as a copy lives.
  using Lease = std::shared_ptr<size_t>;

  // Returns null if all are taken. Throws Error for a board that is not sound.
  Lease occupy(const Descriptor& board, Descriptor event);

  const LocalProgress& progress(size_t seat, uint32_t slot) const { return seats_[seat].layout().streams[slot]; }

  // Any thread.
  void ring(uint64_t seats) {
    for_each_bit(seats, [this](size_t seat) { seats_[seat].bell->ring(); });
  }

 private:
  struct Seat {
    const BoardLayout& layout() const { return *reinterpret_cast<const BoardLayout*>(board.data()); }

    std::optional<Bell> bell;
    Mapping board;
    Descriptor event;
    std::weak_ptr<size_t> lease;
  };

  std::array<Seat, limits::kLocalSubscribers> seats_;
  size_t count_;
  size_t next_ = 0;
};

}  // namespace fanfare
