// The receiving end, used by one thread at a time. Handlers run on that thread, inside `poll`. They may publish,
// subscribe and unsubscribe, but not poll, wait on, move or destroy this subscriber. An exception from a handler
// leaves `poll`, and its message counts as delivered.
#pragma once

#include <fanfare/callback.h>
#include <fanfare/event.h>
#include <fanfare/export.h>
#include <fanfare/message.h>

#include <chrono>
#include <concepts>
#include <cstddef>
#include <memory>
#include <string_view>

namespace fanfare {

namespace detail {
class SubscriberState;
}

// Where to join a stream that is older than the subscription. A younger one is always joined at message one.
enum class From {
  kLive,    // Its next message.
  kOldest,  // The oldest that its buffer still holds.
  kLast,    // The newest already published.
};

struct SubscriberOptions {
  From from = From::kLive;
  bool observe = false;  // Never ask for repairs, hold a publisher back or count as present.
};

class FANFARE_API Subscriber {
 public:
  static constexpr size_t kDefaultLimit = 256;

  Subscriber(Subscriber&& other) noexcept;
  Subscriber& operator=(Subscriber&& other) noexcept;

  // Tells its publishers that it is leaving, and waits up to 250 ms for their answers.
  ~Subscriber();

  // Delivers up to `limit` messages, and the events among them, and returns how many messages. Never waits.
  template <std::invocable<const Message&> OnMessage, std::invocable<const Event&> OnEvent>
  size_t poll(OnMessage&& on_message, OnEvent&& on_event, size_t limit = kDefaultLimit) {
    auto message = [&](const Message& m) { on_message(m); };
    auto event = [&](const Event& e) { on_event(e); };
    return deliver(detail::Callback<Message>::to(message), detail::Callback<Event>::to(event), limit);
  }

  // The same, discarding events. Loss then shows only in the counters.
  template <std::invocable<const Message&> OnMessage>
  size_t poll(OnMessage&& on_message, size_t limit = kDefaultLimit) {
    auto discard = [](const Event&) {};
    return poll(on_message, discard, limit);
  }

  // Sleeps until `poll` has work, which need not be a message, or the timeout passes. Returns false on timeout.
  bool wait(std::chrono::nanoseconds timeout);

  // For epoll: poll, then call `arm`, and sleep on `descriptor` only if it returned true. The descriptor stays the
  // subscriber's. With `threading: caller` nothing wakes it for packets; use `wait`.
  int descriptor() const;
  [[nodiscard]] bool arm();

  // Adds a topic or pattern, waiting up to 5 s for working rails to join its groups. Throws Error.
  void subscribe(std::string_view pattern);

  // Drops one that was added by the same name. Returns whether there was one.
  bool unsubscribe(std::string_view pattern);

  // In each stream, passes over all but the newest whole message, and returns how many it passed. The next `poll`
  // reports them as a loss with the cause kPassedOver. Not from a handler.
  size_t jump_to_newest();

 private:
  friend class Node;
  explicit Subscriber(std::unique_ptr<detail::SubscriberState> state);
  size_t deliver(detail::Callback<Message> on_message, detail::Callback<Event> on_event, size_t limit);

  std::unique_ptr<detail::SubscriberState> state_;
};

}  // namespace fanfare
