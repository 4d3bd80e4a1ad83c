#include "config/pattern.h"
#include "middleware/node/subscriber_state.h"

namespace fanfare {
namespace detail {
namespace {

constexpr Duration kJoinWait = 5s;

// How long `subscribe` waits for a publisher on this host, which may be stopped.
constexpr Duration kLocalAnswerWait = 250ms;

class ScopedFlag {
 public:
  explicit ScopedFlag(bool& flag) : flag_(flag) { flag_ = true; }
  ScopedFlag(const ScopedFlag&) = delete;
  ScopedFlag& operator=(const ScopedFlag&) = delete;
  ~ScopedFlag() { flag_ = false; }

 private:
  bool& flag_;
};

}  // namespace

SubscriberState::SubscriberState(std::shared_ptr<Runtime> runtime, const SubscriberOptions& options)
    : runtime_(std::move(runtime)), entry_(runtime_->inspect([&](Control& control) -> SubscriberEntry& {
        return control.subscriptions().open(options);
      })) {}

SubscriberState::~SubscriberState() {
  const uint64_t id = entry_.id;
  runtime_->change(
      [&](Control& control) { control.context().attempt([&] { control.subscriptions().close(entry_); }); });
  runtime_->wait_until(2 * timing::kLeave, [&] {
    return runtime_->inspect([&](Control& control) {
      control.context().attempt([&] { control.subscriptions().reap(); });
      return !control.subscriptions().exists(id);
    });
  });
}

size_t SubscriberState::poll(Callback<Message> on_message, Callback<Event> on_event, size_t limit) {
  if (!process_.is_own()) [[unlikely]]
    return poll_in_child(on_event);
  if (armed_) [[unlikely]] {
    armed_ = false;
    entry_.sleeper.end_sleep();
    entry_.readers.sweep_all();
  }
  if (runtime_->caller_drives()) runtime_->caller().drive_for_subscriber();
  Dispatcher dispatcher{entry_.filter, process_, on_message, on_event, limit};
  try {
    const ScopedFlag polling{polling_};
    // These come first, so that a stream's refusal is told before the start that ended it.
    if (!entry_.events.empty()) [[unlikely]] {
      entry_.events.deliver(on_event);
      dispatcher.leave_if_forked();
    }
    entry_.readers.poll(dispatcher);
  } catch (const Dispatcher::Forked&) {
    release_inherited();
  }
  if (!unsubscribed_.empty()) [[unlikely]]
    finish_unsubscribing();
  return limit - dispatcher.remaining();
}

// A poll has no status to answer with, and a 1.0 program knows no other kind of event that fits.
size_t SubscriberState::poll_in_child(Callback<Event> on_event) {
  release_inherited();
  if (!std::exchange(told_of_fork_, true)) on_event({.kind = EventKind::kStreamRefused, .text = kInheritedText});
  return 0;
}

bool SubscriberState::arm() {
  if (is_inherited() || has_work()) return false;
  armed_ = true;
  entry_.sleeper.announce_sleep();
  return !has_work();
}

bool SubscriberState::wait(Duration timeout) {
  const Instant deadline = after(runtime_->now(), timeout);
  while (!is_inherited()) {
    entry_.sleeper.end_sleep();
    const bool moved = runtime_->caller_drives() && runtime_->caller().drive();
    if (has_work()) return true;
    if (runtime_->now() >= deadline || !runtime_->has_threads()) return false;
    if (!moved && arm()) runtime_->sleep(entry_.sleeper.descriptor(), deadline);
  }
  return false;
}

// The newest message may still lie in the receive queue of a rail that only this thread drives.
size_t SubscriberState::jump_to_newest() {
  if (is_inherited()) return 0;
  if (runtime_->caller_drives()) runtime_->caller().drive();
  return entry_.readers.jump_to_newest();
}

void SubscriberState::subscribe(const std::string& pattern) {
  check_pattern(pattern);
  if (entry_.filter.has(pattern)) return;
  std::string removal = prepare_removal(pattern);
  const bool was_kept = std::erase(unsubscribed_, pattern) > 0;
  uint64_t passes = 0;
  bool joins = false;
  try {
    runtime_->change([&](Control& control) {
      const size_t channels = entry_.uses.size();
      control.subscribe(entry_, pattern, runtime_->now());
      passes = control.passes();
      joins = entry_.uses.size() != channels || (has_wildcard(pattern) && !was_kept);
    });
    const std::vector<Event> losses = entry_.readers.pass_over_history(pattern, entry_.options.from);
    entry_.filter.add(pattern);
    if (!losses.empty()) {
      runtime_->change([&](Control& control) {
        for (const Event& loss : losses) control.context().router.post_for_certain(entry_.events, loss);
      });
    }
  } catch (const std::exception&) {
    unsubscribed_.push_back(std::move(removal));
    if (!polling_) finish_unsubscribing();
    throw;
  }
  entry_.readers.apply_filter();
  if (!joins) return;

  runtime_->wait_until(kJoinWait, [&] {
    return runtime_->inspect(
        [&](Control& control) { return control.passes() > passes && control.subscriptions().is_ready(entry_); });
  });
  runtime_->wait_until(kLocalAnswerWait, [&] {
    return runtime_->inspect([&](Control&) { return !Subscriptions::awaits_local_answer(entry_); });
  });
}

// Returns a copy that `unsubscribed_` takes without allocating.
std::string SubscriberState::prepare_removal(const std::string& pattern) {
  prepare_room(unsubscribed_, unsubscribed_.size() + 1);
  return pattern;
}

bool SubscriberState::unsubscribe(const std::string& pattern) {
  if (!entry_.filter.has(pattern)) return false;
  auto removal = prepare_removal(pattern);
  entry_.filter.remove(pattern);
  unsubscribed_.push_back(std::move(removal));
  entry_.readers.apply_filter();
  if (!polling_) finish_unsubscribing();
  return true;
}

void SubscriberState::finish_unsubscribing() {
  if (is_inherited()) return;
  runtime_->change([&](Control& control) {
    // If memory is short, the next poll tries again.
    control.context().attempt([&] {
      for (const std::string& pattern : unsubscribed_) control.subscriptions().remove(entry_, pattern);
      unsubscribed_.clear();
    });
  });
}

}  // namespace detail

Subscriber::Subscriber(std::unique_ptr<detail::SubscriberState> state) : state_(std::move(state)) {}
Subscriber::Subscriber(Subscriber&& other) noexcept = default;

Subscriber& Subscriber::operator=(Subscriber&& other) noexcept {
  Subscriber taken{std::move(other)};
  std::swap(state_, taken.state_);
  return *this;
}

Subscriber::~Subscriber() {
  if (state_ && state_->is_inherited()) std::ignore = state_.release();
}

size_t Subscriber::deliver(detail::Callback<Message> on_message, detail::Callback<Event> on_event, size_t limit) {
  return state_->poll(on_message, on_event, limit);
}

bool Subscriber::wait(Duration timeout) { return state_->wait(timeout); }
int Subscriber::descriptor() const { return state_->is_inherited() ? -1 : state_->entry().sleeper.descriptor(); }
bool Subscriber::arm() { return state_->arm(); }
void Subscriber::subscribe(std::string_view pattern) {
  state_->runtime().set_up([&] { state_->subscribe(std::string{pattern}); });
}
bool Subscriber::unsubscribe(std::string_view pattern) {
  return !state_->is_inherited() && state_->runtime().set_up([&] { return state_->unsubscribe(std::string{pattern}); });
}
size_t Subscriber::jump_to_newest() { return state_->jump_to_newest(); }

}  // namespace fanfare
