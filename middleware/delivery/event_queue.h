// Events that the control thread sends to a publisher or subscriber: those that have no place in a stream's order.
#pragma once

#include <fanfare/callback.h>
#include <fanfare/event.h>

#include <algorithm>
#include <array>

#include "middleware/sync/sleep.h"
#include "middleware/sync/spsc_queue.h"

namespace fanfare {

class EventQueue {
 public:
  // `waker` is null if the owner never sleeps.
  explicit EventQueue(Waker* waker = nullptr) : waker_(waker) {}

  // Copies the event. Returns false if the queue is full.
  bool post(const Event& event) {
    Entry entry{.event = event};
    entry.channel_size = keep(event.channel, entry.channel);
    entry.text_size = keep(event.text, entry.text);
    const bool posted = queue_.push(entry);
    if (waker_ != nullptr) waker_->wake();
    return posted;
  }

  bool empty() { return queue_.empty(); }

  // `empty`, for the posting thread.
  bool is_read() const { return queue_.write_available() == kCapacity; }

  // Not inlined, since its copy of an entry would weigh on every poll.
  [[gnu::noinline]] size_t deliver(detail::Callback<Event> on_event) {
    size_t count = 0;
    for (Entry entry; queue_.pop(entry); ++count) {
      entry.event.channel = {entry.channel.data(), entry.channel_size};
      entry.event.text = {entry.text.data(), entry.text_size};
      on_event(entry.event);
    }
    return count;
  }

 private:
  static constexpr size_t kCapacity = 128;

  // Holds its text in place, so that the receiving thread has nothing to free.
  struct Entry {
    Event event;
    size_t channel_size = 0;
    size_t text_size = 0;
    std::array<char, 208> channel;
    std::array<char, 720> text;
  };

  // Cuts between UTF-8 characters.
  static size_t keep(std::string_view text, std::span<char> room) {
    size_t size = std::min(text.size(), room.size());
    while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
    return text.copy(room.data(), size);
  }

  Waker* waker_;
  SpscQueue<Entry> queue_{kCapacity};
};

}  // namespace fanfare
