#include "tests/sim/actors.h"

#include <algorithm>
#include <utility>

namespace fanfare::sim {
namespace {

constexpr Duration kFirstRetry = 5us;
constexpr Duration kLongestRetry = 5ms;

}  // namespace

const Told* Actor::first(EventKind kind) const {
  const auto found = std::find_if(events_.begin(), events_.end(), [&](const Told& told) { return told.kind == kind; });
  return found != events_.end() ? &*found : nullptr;
}

void Actor::record(const Event& event) {
  events_.push_back({event.kind, event.cause, std::string{event.text}, now()});
  if (on_event) on_event(event);
}

Producer::Producer(Process& process, const std::string& topic, Truths& truths)
    : Actor(process), publisher_(process.node().publisher(topic)) {
  for (const auto& [stream, followers] : process.followers()) {
    if (truths.contains(stream)) continue;
    truths[stream] = {.stream = stream,
                      .domain = process.domain(),
                      .topic = topic,
                      .first = process.origin().sequence,
                      .born = now()};
    truth_ = &truths[stream];
    random_ = Random{stream};
  }
  process.after_set_up();
}

void Producer::send(const Load& load) {
  load_ = load;
  left_in_burst_ = load.burst;
  refused_size_.reset();
  wake_in(0ns);
}

void Producer::close(Duration timeout) {
  load_.messages = 0;
  close_by_ = now() + timeout;
  retry_interval_ = {};
  wake_in(0ns);
}

void Producer::read_events() {
  if (publisher_) publisher_->poll([this](const Event& event) { record(event); });
}

void Producer::work() {
  if (!publisher_) return;
  read_events();
  close_by_ ? drain() : publish_burst();
}

void Producer::publish_burst() {
  for (; load_.messages > 0 && left_in_burst_ > 0; --load_.messages, --left_in_burst_) {
    if (before_first_message) std::exchange(before_first_message, nullptr)();
    const size_t spread = load_.spread >> random_.one_of({0, 2, 4, 6, 8});
    const size_t size = refused_size_.value_or(load_.size + random_.between(0, spread));
    const Send send = left_in_burst_ > 1 && load_.messages > 1 ? Send::kMore : Send::kNow;
    const Status status = publisher_.value().publish(truth_->payload(truth_->end(), size), send);
    if (status == Status::kBackPressured) {
      refused_size_ = size;
      return retry();
    }
    if (status != Status::kOk) throw Violation("publish failed: " + std::string{to_string(status)});
    truth_->messages.push_back({size, now()});
    refused_size_.reset();
    retry_interval_ = {};
  }
  left_in_burst_ = load_.burst;
  if (load_.messages > 0) wake_in(load_.interval);
}

void Producer::drain() {
  truth_->closed = true;
  drained_ = publisher_.value().drain();
  if (!drained_ && now() < close_by_) return retry();
  result_ = publisher_.value().close(0s);
  read_events();
  publisher_.reset();
  process().after_set_up();
}

void Producer::retry() { wake_in(retry_interval_ = std::clamp(2 * retry_interval_, kFirstRetry, kLongestRetry)); }

Consumer::Consumer(Process& process, const std::string& pattern, const Habits& habits, const Truths& truths)
    : Actor(process),
      habits_(habits),
      checker_(truths, process.domain(), pattern, now()),
      subscriber_(process.node().subscriber(pattern, habits.options)) {
  process.after_set_up();
}

void Consumer::resume_polling() {
  polling_ = true;
  wake_in(0ns);
}

void Consumer::leave() {
  subscriber_.reset();
  process().after_set_up();
}

void Consumer::on_node_activity() {
  if (!subscriber_ || !polling_ || scheduled_) return;
  scheduled_ = subscriber_->wait(0s);
  if (scheduled_) wake_in(habits_.reaction);
}

void Consumer::work() {
  scheduled_ = false;
  if (!subscriber_ || !polling_) return;
  if (habits_.jumps_to_newest) subscriber_->jump_to_newest();
  try {
    const size_t delivered = subscriber_->poll([this](const Message& message) { checker_.on_message(message, now()); },
                                               [this](const Event& event) {
                                                 record(event);
                                                 if (!ignores_invented_ || checker_.knows(event.stream))
                                                   checker_.on_event(event);
                                               },
                                               habits_.limit);
    const Duration busy = static_cast<int64_t>(delivered) * habits_.message_time;
    scheduled_ = busy > 0ns || subscriber_->wait(0s);
    if (scheduled_) wake_in(busy + 50ns);
  } catch (const Violation& violation) {
    throw Violation(process().name() + ": " + violation.what());
  }
}

}  // namespace fanfare::sim
