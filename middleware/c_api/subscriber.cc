#include "middleware/c_api/boundary.h"

struct fanfare_subscriber {
  fanfare::Subscriber subscriber;
  fanfare::ForkMark process;
};

namespace {

using fanfare::c_api::answer;
using fanfare::c_api::closed_if_inherited;
using fanfare::c_api::guard;

bool are_subscriber_flags(uint32_t flags) {
  const uint32_t from = flags & ~uint32_t{FANFARE_OBSERVE};
  return from == 0 || from == FANFARE_FROM_OLDEST || from == FANFARE_FROM_LAST;
}

fanfare::SubscriberOptions to_options(uint32_t flags) {
  fanfare::SubscriberOptions options;
  if (flags & FANFARE_FROM_OLDEST) options.from = fanfare::From::kOldest;
  if (flags & FANFARE_FROM_LAST) options.from = fanfare::From::kLast;
  options.observe = (flags & FANFARE_OBSERVE) != 0;
  return options;
}

fanfare_message to_c(const fanfare::Message& message) {
  const auto sent = message.send_time().value_or(std::chrono::system_clock::time_point{});
  return {.data = message.bytes().data(),
          .size = message.bytes().size(),
          .topic = fanfare::c_api::to_c(message.topic()),
          .stream = message.stream(),
          .sequence = message.sequence(),
          .send_time_ns = std::chrono::nanoseconds{sent.time_since_epoch()}.count()};
}

}  // namespace

fanfare_status fanfare_subscriber_open(fanfare_node* node, const char* pattern, uint32_t flags,
                                       fanfare_subscriber** subscriber, fanfare_error* error) {
  return fanfare::c_api::make_handle(node && pattern && are_subscriber_flags(flags), subscriber, error, [&] {
    return new fanfare_subscriber{node->node.subscriber(pattern, to_options(flags)), node->process};
  });
}

fanfare_status fanfare_subscriber_subscribe(fanfare_subscriber* subscriber, const char* pattern, fanfare_error* error) {
  return guard(subscriber && pattern, error, [&] {
    subscriber->subscriber.subscribe(pattern);
    return FANFARE_OK;
  });
}

fanfare_status fanfare_subscriber_unsubscribe(fanfare_subscriber* subscriber, const char* pattern) {
  const fanfare_status status = guard(subscriber && pattern, nullptr, [&] {
    return subscriber->subscriber.unsubscribe(pattern) ? FANFARE_OK : FANFARE_NOT_SUBSCRIBED;
  });
  return closed_if_inherited(subscriber, status);
}

fanfare_status fanfare_subscriber_poll(fanfare_subscriber* subscriber, fanfare_message_handler on_message,
                                       fanfare_event_handler on_event, void* context, size_t limit, size_t* delivered) {
  auto pass_message = [&](const fanfare::Message& message) {
    const fanfare_message converted = to_c(message);
    on_message(context, &converted);
  };
  auto pass_event = [&](const fanfare::Event& event) {
    const fanfare_event converted = fanfare::c_api::to_c(event);
    if (on_event) on_event(context, &converted);
  };
  const fanfare_status status = answer(subscriber && on_message, delivered, nullptr,
                                       [&] { return subscriber->subscriber.poll(pass_message, pass_event, limit); });
  return closed_if_inherited(subscriber, status);
}

fanfare_status fanfare_subscriber_wait(fanfare_subscriber* subscriber, int64_t timeout_ns) {
  const fanfare_status status = guard(subscriber != nullptr, nullptr, [&] {
    return subscriber->subscriber.wait(fanfare::c_api::to_timeout(timeout_ns)) ? FANFARE_OK : FANFARE_TIMED_OUT;
  });
  return closed_if_inherited(subscriber, status);
}

int fanfare_subscriber_descriptor(const fanfare_subscriber* subscriber) {
  int descriptor = -1;
  auto ask = [&] { return subscriber->subscriber.descriptor(); };
  return answer(subscriber != nullptr, &descriptor, nullptr, ask) == FANFARE_OK ? descriptor : -1;
}

bool fanfare_subscriber_arm(fanfare_subscriber* subscriber) {
  bool armed = false;
  answer(subscriber != nullptr, &armed, nullptr, [&] { return subscriber->subscriber.arm(); });
  return armed;
}

fanfare_status fanfare_subscriber_jump_to_newest(fanfare_subscriber* subscriber, size_t* passed) {
  const fanfare_status status =
      answer(subscriber != nullptr, passed, nullptr, [&] { return subscriber->subscriber.jump_to_newest(); });
  return closed_if_inherited(subscriber, status);
}

void fanfare_subscriber_destroy(fanfare_subscriber* subscriber) { fanfare::c_api::destroy(subscriber); }
