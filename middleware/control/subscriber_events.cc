#include "middleware/control/subscriber_events.h"

namespace fanfare {
namespace {

// A node introduces itself before its first status. If the introduction is lost, its next round comes within this time.
constexpr Duration kLongestNameWait = 1s;

}  // namespace

void SubscriberEvents::emit(Publication& publication, EventKind kind, const FollowerState& follower, Instant now) {
  const Waiting event{&publication, kind, follower, now};
  const bool nameless =
      !follower.local && directory_.describe(follower.node).empty() && follower.node != context_.identity.node;
  if (!nameless && !waiting_.contains(follower.node)) return emit(event);
  waiting_[follower.node].push_back(event);
}

void SubscriberEvents::emit(const Waiting& event) {
  const std::string process = describe(event.follower);
  context_.router.emit(event.publication->entry->events, {.kind = event.kind,
                                                          .channel = event.publication->channel->channel.name,
                                                          .stream = event.publication->send_stream.stream,
                                                          .text = process});
}

template <typename IsDue>
void SubscriberEvents::emit_if(IsDue&& is_due) {
  for (auto node = waiting_.begin(); node != waiting_.end();) {
    std::deque<Waiting> rest;
    for (const Waiting& event : node->second) is_due(event) ? emit(event) : rest.push_back(event);
    node->second = std::move(rest);
    node = node->second.empty() ? waiting_.erase(node) : std::next(node);
  }
}

void SubscriberEvents::run(Instant now) {
  emit_if([&](const Waiting& event) {
    return now >= event.since + kLongestNameWait || !directory_.describe(event.follower.node).empty();
  });
}

void SubscriberEvents::flush(const Publication& publication) {
  emit_if([&](const Waiting& event) { return event.publication == &publication; });
}

std::string SubscriberEvents::describe(const FollowerState& follower) const {
  if (follower.node == context_.identity.node) return context_.process;
  const std::string described = directory_.describe(follower.node);
  return described.empty() ? "pid " + std::to_string(follower.pid) + (follower.local ? " on this host" : "")
                           : described;
}

}  // namespace fanfare
