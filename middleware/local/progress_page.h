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

struct ProgressPageLayout {
  alignas(kFalseSharingBytes) SleepCount sleeps;
  alignas(kFalseSharingBytes) std::array<LocalProgress, limits::kStreams> streams;
};

class ProgressPage {
 public:
  ProgressPage();  // Throws Error.

  int file() const { return file_.get(); }
  SleepCount& sleeps() { return layout().sleeps; }
  LocalProgress& progress(uint32_t slot) { return layout().streams[slot]; }

  // Slots are used in rotation, so a publisher is long done with a slot before another stream reuses it.
  uint32_t take_slot();
  void free_slot(uint32_t slot) {
    progress(slot).left.set(1);
    taken_[slot] = false;
  }

 private:
  ProgressPageLayout& layout() { return *reinterpret_cast<ProgressPageLayout*>(mapping_.data()); }

  Descriptor file_;
  Mapping mapping_;
  std::vector<bool> taken_ = std::vector<bool>(limits::kStreams);
  uint32_t next_slot_ = 0;
};

// The publishing node's views of its local subscribers' progress pages. A slot's address and descriptor stay valid for
// good, and are replaced in place for its next reader, so publishers and rails use them without synchronising.
class LocalReaderSlots {
 public:
  explicit LocalReaderSlots(size_t count) : count_(count) {}

  // A slot's number. The slot is taken for as long as a copy lives.
  using Lease = std::shared_ptr<size_t>;

  // Returns null if all are taken. Throws Error for a progress page that is not sound.
  Lease acquire(const Descriptor& progress_page, Descriptor event);

  const LocalProgress& progress(size_t reader_slot, uint32_t slot) const {
    return reader_slots_[reader_slot].layout().streams[slot];
  }

  // Any thread.
  void wake(uint64_t reader_slots) {
    for_each_bit(reader_slots, [this](size_t reader_slot) { reader_slots_[reader_slot].waker->wake(); });
  }

 private:
  struct Slot {
    const ProgressPageLayout& layout() const {
      return *reinterpret_cast<const ProgressPageLayout*>(progress_page.data());
    }

    std::optional<Waker> waker;
    Mapping progress_page;
    Descriptor event;
    std::weak_ptr<size_t> lease;
  };

  std::array<Slot, limits::kLocalSubscribers> reader_slots_;
  size_t count_;
  size_t next_ = 0;
};

}  // namespace fanfare
