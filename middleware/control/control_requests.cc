#include "middleware/control/control.h"

namespace fanfare {

void Control::request_subscription(SubscriberEntry& entry, SubscriptionRequests::List request) {
  entry.requests.add(std::move(request));
  requested_.exchange(true, std::memory_order_release);
  context_.sleeper.waker().wake();
}

// Each waits for what `subscribe` waits for, and for as long. They are answered in order.
Instant Control::serve_requests(Instant now) {
  serves_requests_ |= requested_.exchange(false, std::memory_order_acquire);
  if (!serves_requests_) return kEndOfTime;
  bool more = false;
  for (const auto& [id, entry] : subscriptions_.entries()) {
    SubscriptionRequests::List& requests = entry->requests.open();
    requests.remove_if([closing = entry->closing](const auto& request) {
      return closing || request->acceptance.get() == Acceptance::kDropped;
    });
    for (const auto& request : requests) {
      if (request->added_at != kEndOfTime) continue;
      entry->requests.await(request);
      add_requested(*entry, *request, now);
    }
    if (requests.empty()) continue;
    const bool joined = subscriptions_.is_ready(*entry);
    const bool mapped = !Subscriptions::awaits_local_answer(*entry);
    for (; !requests.empty(); requests.pop_front()) {
      SubscriptionRequest& request = *requests.front();
      const Duration waited = now - request.added_at;
      const bool ready = passes_ > request.added_in_pass && (joined || waited >= Subscriptions::kJoinWait) &&
                         (mapped || waited >= Subscriptions::kLocalAnswerWait);
      if (!ready && request.refusal.empty()) break;
      request.answered.set(true);
      entry->alarm.raise();
    }
    more |= !requests.empty();
  }
  serves_requests_ = more;
  return more ? now + 200us : kEndOfTime;
}

void Control::add_requested(SubscriberEntry& entry, SubscriptionRequest& request, Instant now) {
  try {
    subscribe(entry, request.pattern, now);
  } catch (const Error& error) {
    request.refusal = error.what();
  }
  request.added_at = now;
  request.added_in_pass = passes_;
}

}  // namespace fanfare
