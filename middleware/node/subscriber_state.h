#pragma once

#include "middleware/node/runtime.h"

namespace fanfare::detail {

// What a Subscriber points to.
class SubscriberState {
 public:
  // Throws Error.
  SubscriberState(std::shared_ptr<Runtime> runtime, const SubscriberOptions& options);
  SubscriberState(const SubscriberState&) = delete;
  SubscriberState& operator=(const SubscriberState&) = delete;
  ~SubscriberState();

  Runtime& runtime() const { return *runtime_; }
  SubscriberEntry& entry() const { return entry_; }
  bool is_inherited() const { return process_.is_inherited(); }

  size_t poll(Callback<Message> on_message, Callback<Event> on_event, size_t limit);
  size_t jump_to_newest();
  bool arm();
  bool wait(Duration timeout);

  void subscribe(const std::string& pattern);
  bool unsubscribe(const std::string& pattern);

 private:
  bool has_work() { return !entry_.events.empty() || entry_.readers.has_work(); }
  std::string prepare_removal(const std::string& pattern);
  void finish_unsubscribing();
  [[gnu::cold]] size_t poll_in_child(Callback<Event> on_event);

  std::shared_ptr<Runtime> runtime_;
  SubscriberEntry& entry_;
  ForkMark process_ = runtime_->process();
  bool told_of_fork_ = false;
  bool polling_ = false;
  bool armed_ = false;
  // Patterns that a handler removed. They wait, because its message must stay valid until it returns.
  std::vector<std::string> unsubscribed_;
};

}  // namespace fanfare::detail
