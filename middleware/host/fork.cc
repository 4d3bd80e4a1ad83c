// Nothing here takes a lock, because a child may be made while any thread is at any point.
#include "middleware/host/fork.h"

#include <pthread.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <memory>

#include "middleware/sync/system_error.h"
#include "transport/close_on_fork.h"

namespace fanfare {

struct DetachedOnFork::Slot {
  std::atomic<const bool*> owner{nullptr};  // Its process's `Page::own`, or null while it is free.
  std::atomic<std::byte*> address{nullptr};
  size_t size = 0;
};

namespace {

// Each process that makes a node maps one and keeps it, so that its ancestors' stay zero.
struct Page {
  bool own = true;
  std::atomic<bool> released{true};
};

struct Slots {
  std::array<DetachedOnFork::Slot, 64> slots;
  Slots* next = nullptr;
};

std::atomic<Page*> newest_page{nullptr};
std::atomic<Slots*> newest_slots{nullptr};  // The list only grows.

void detach_inherited_mappings() {
  for (Slots* block = newest_slots; block != nullptr; block = block->next) {
    for (DetachedOnFork::Slot& slot : block->slots) {
      const bool* owner = slot.owner;
      if (owner == nullptr || *owner) continue;
      if (std::byte* address = slot.address.exchange(nullptr)) {
        constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
        static_cast<void>(::mmap(address, slot.size, PROT_READ | PROT_WRITE, kFlags, -1, 0));
      }
      slot.owner = nullptr;
    }
  }
}

// Wiping the page by hand serves Linux before 4.14, and emulators that ignore the advice.
void in_child() {
  Page& page = *newest_page;
  page.own = false;
  page.released = false;
  release_inherited();
}

const Page& own_page() {
  Page* known = newest_page;
  if (known != nullptr && known->own) return *known;
  release_inherited();
  void* memory = ::mmap(nullptr, sizeof(Page), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_resource_error("map a page");
  ::madvise(memory, sizeof(Page), MADV_WIPEONFORK);
  auto* page = new (memory) Page;
  if (!newest_page.compare_exchange_strong(known, page)) {
    ::munmap(memory, sizeof(Page));
    return *known;
  }
  if (known == nullptr) ::pthread_atfork(nullptr, nullptr, in_child);
  return *page;
}

DetachedOnFork::Slot& take_slot(const bool* owner) {
  for (Slots* block = newest_slots; block != nullptr; block = block->next) {
    for (DetachedOnFork::Slot& slot : block->slots) {
      const bool* none = nullptr;
      if (slot.owner == nullptr && slot.owner.compare_exchange_strong(none, owner)) return slot;
    }
  }
  auto* block = new Slots{.next = newest_slots};
  block->slots[0].owner = owner;
  while (!newest_slots.compare_exchange_weak(block->next, block)) {
  }
  return block->slots[0];
}

}  // namespace

void release_inherited() noexcept {
  Page* page = newest_page;
  if (page == nullptr || page->released.exchange(true)) return;
  const int error = errno;
  close_inherited_descriptors();
  detach_inherited_mappings();
  errno = error;
}

ForkMark::ForkMark() : own_(&own_page().own) {}

void ForkMark::require_own() const {
  if (is_inherited()) throw Error(std::string{kInheritedText});
}

DetachedOnFork::DetachedOnFork(std::span<std::byte> mapping) : slot_(take_slot(&own_page().own)) {
  slot_.size = mapping.size();
  slot_.address = mapping.data();
}

DetachedOnFork::~DetachedOnFork() {
  slot_.address = nullptr;
  slot_.owner = nullptr;
}

}  // namespace fanfare
