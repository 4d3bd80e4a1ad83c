#include "middleware/local/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "middleware/sync/check.h"
#include "middleware/sync/system_error.h"

namespace fanfare {
namespace {

void* map_board(void* address, int protection, const Descriptor& file) {
  const int flags = MAP_SHARED | (address != nullptr ? MAP_FIXED : 0);
  void* mapped = ::mmap(address, sizeof(BoardLayout), protection, flags, file.get(), 0);
  if (mapped == MAP_FAILED) throw_resource_error("map a subscriber's board");
  return mapped;
}

// Ringing a pipe or a socket could raise SIGPIPE, and ringing a file could wait.
void require_event(const Descriptor& event) {
  struct stat status {};
  if (::fstat(event.get(), &status) != 0 || (status.st_mode & S_IFMT) != 0 ||
      ::fcntl(event.get(), F_SETFL, O_NONBLOCK) != 0) {
    throw Error("a subscriber offered no event descriptor");
  }
}

}  // namespace

Board::Board()
    : file_(make_memory_file(sizeof(BoardLayout))),
      mapping_(map_board(nullptr, PROT_READ | PROT_WRITE, file_), sizeof(BoardLayout)) {
  seal_memory_file(file_);
}

uint32_t Board::take_slot() {
  // The node follows no more streams than there are slots.
  for (size_t tries = 1; taken_[next_slot_ %= limits::kStreams]; ++next_slot_)
    FANFARE_CHECK(++tries <= limits::kStreams);
  taken_[next_slot_] = true;
  progress(next_slot_).consumed.set(0);
  progress(next_slot_).lost.set(0);
  progress(next_slot_).mapped.set(0);
  progress(next_slot_).left.set(0);
  return next_slot_++;
}

Seats::Lease Seats::occupy(const Descriptor& board, Descriptor event) {
  require_sealed(board, sizeof(BoardLayout));
  require_event(event);
  for (size_t tries = 0; tries < count_; ++tries) {
    const size_t index = next_++ % count_;
    Seat& seat = seats_[index];
    if (!seat.lease.expired()) continue;
    if (seat.bell) {
      map_board(seat.board.data(), PROT_READ, board);
      if (::dup3(event.get(), seat.event.get(), O_CLOEXEC) < 0) throw_resource_error("keep a subscriber's descriptor");
      seat.bell->forget();
    } else {
      seat.board = Mapping{map_board(nullptr, PROT_READ, board), sizeof(BoardLayout)};
      seat.event = std::move(event);
      seat.bell.emplace(seat.layout().naps, seat.event.get());
    }
    Lease lease = std::make_shared<size_t>(index);
    seat.lease = lease;
    return lease;
  }
  return nullptr;
}

}  // namespace fanfare
