// Events that the control thread sends to a publisher or subscriber: those that have no place in a stream's order.
#pragma once

#include <fanfare/callback.h>
#include <fanfare/event.h>

#include <algorithm>
#include <array>

#include "middleware/sync/mailbox.h"
#include "middleware/sync/sleep.h"

namespace fanfare {

class NoticeBox {
 public:
  // `bell` is null if the owner never sleeps.
  explicit NoticeBox(Bell* bell = nullptr) : bell_(bell) {}

  // Copies the event. Returns false if the box is full.
  bool post(const Event& event) {
    Notice notice{.event = event};
    notice.channel_size = keep(event.channel, notice.channel);
    notice.text_size = keep(event.text, notice.text);
    const bool posted = mailbox_.push(notice);
    if (bell_ != nullptr) bell_->ring();
    return posted;
  }

  bool empty() const { return mailbox_.read_available() == 0; }

  // The posting side's view of the same.
  bool is_read() const { return mailbox_.write_available() == kCapacity; }

  size_t deliver(detail::Callback<Event> on_event) {
    size_t count = 0;
    for (Notice notice; mailbox_.pop(notice); ++count) {
      notice.event.channel = {notice.channel.data(), notice.channel_size};
      notice.event.text = {notice.text.data(), notice.text_size};
      on_event(notice.event);
    }
    return count;
  }

 private:
  static constexpr size_t kCapacity = 128;

  // Holds its text in place, so that the receiving thread has nothing to free.
  struct Notice {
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

  Bell* bell_;
  Mailbox<Notice> mailbox_{kCapacity};
};

}  // namespace fanfare
