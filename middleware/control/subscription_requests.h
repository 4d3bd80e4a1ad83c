// Subscriptions that a subscriber has begun without the node's lock, and that the control thread carries out.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "middleware/sync/shared.h"
#include "transport/clock.h"

namespace fanfare {

struct SubscriptionRequest {
  std::string pattern;
  Shared<bool> answered;
  std::string refusal;  // Set before `answered`. Empty if the pattern is subscribed to.

  // Under the node's lock.
  bool withdrawn = false;
  Instant added_at = kEndOfTime;
  uint64_t added_in_pass = 0;
};

class SubscriptionRequests {
 public:
  using List = std::list<std::shared_ptr<SubscriptionRequest>>;

  // The subscriber's thread. It waits at most for the splice in `open`.
  void add(List request) {
    const std::scoped_lock lock{mutex_};
    new_.splice(new_.end(), request);
  }

  // Under the node's lock: those that have no answer yet, the oldest first.
  List& open() {
    const std::scoped_lock lock{mutex_};
    open_.splice(open_.end(), new_);
    return open_;
  }

 private:
  std::mutex mutex_;
  List new_;
  List open_;
};

}  // namespace fanfare
