// Subscriptions that a subscriber has begun without the node's lock, and that the control thread carries out.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "middleware/delivery/reader.h"

namespace fanfare {

struct SubscriptionRequest {
  std::string pattern;
  Shared<bool> answered;
  std::string refusal;            // Set before `answered`. Empty if the pattern is subscribed to.
  Shared<Acceptance> acceptance;  // By the subscriber. It drops a request that has no answer under the node's lock.

  // Under the node's lock.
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

  // ---- Under the node's lock.

  // Those that have no answer yet, the oldest first.
  List& open() {
    const std::scoped_lock lock{mutex_};
    open_.splice(open_.end(), new_);
    return open_;
  }

  // Call before the pattern is added.
  void await(const std::shared_ptr<SubscriptionRequest>& request) {
    const auto is_settled = [](const auto& row) { return row.second->get() != Acceptance::kPending; };
    if (awaited_.size() >= prune_at_) {
      std::erase_if(awaited_, is_settled);
      prune_at_ = 2 * awaited_.size() + 1;
    }
    const auto [row, is_new] = awaited_.try_emplace(request->pattern, request, &request->acceptance);
    if (is_settled(*row)) row->second = {request, &request->acceptance};
  }

  // For a channel's new stream: its patterns' acceptances, or none if the subscriber has one of them already.
  std::vector<std::shared_ptr<const Shared<Acceptance>>> awaited_among(
      const std::map<std::string, Instant>& patterns) const {
    std::vector<std::shared_ptr<const Shared<Acceptance>>> awaited;
    for (const auto& [pattern, since] : patterns) {
      const auto row = awaited_.find(pattern);
      if (row == awaited_.end() || row->second->get() != Acceptance::kPending) return {};
      awaited.push_back(row->second);
    }
    return awaited;
  }

 private:
  std::mutex mutex_;
  List new_;
  List open_;
  std::map<std::string, std::shared_ptr<const Shared<Acceptance>>> awaited_;
  size_t prune_at_ = 0;
};

}  // namespace fanfare
