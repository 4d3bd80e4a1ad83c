#include "middleware/control/subscriber_events.h"

namespace fanfare {
namespace {

// A node introduces itself before its first status. If that is lost, its next round comes within this.
constexpr Duration kLongestNameWait = 1s;

}  // namespace

void SubscriberEvents::tell(Publication& publication, EventKind kind, const FollowerNote& note, Instant now) {
  const Waiting event{&publication, kind, note, now};
  const bool nameless = !note.local && directory_.describe(note.node).empty() && note.node != context_.identity.node;
  if (!nameless && !waiting_.contains(note.node)) return tell(event);
  waiting_[note.node].push_back(event);
}

void SubscriberEvents::tell(const Waiting& event) {
  const std::string process = describe(event.note);
  context_.herald.tell(event.publication->port->notices, {.kind = event.kind,
                                                          .channel = event.publication->channel->channel.name,
                                                          .stream = event.publication->outflow.stream,
                                                          .text = process});
}

template <typename IsDue>
void SubscriberEvents::tell_if(IsDue&& is_due) {
  for (auto node = waiting_.begin(); node != waiting_.end();) {
    std::deque<Waiting> rest;
    for (const Waiting& event : node->second) is_due(event) ? tell(event) : rest.push_back(event);
    node->second = std::move(rest);
    node = node->second.empty() ? waiting_.erase(node) : std::next(node);
  }
}

void SubscriberEvents::run(Instant now) {
  tell_if([&](const Waiting& event) {
    return now >= event.since + kLongestNameWait || !directory_.describe(event.note.node).empty();
  });
}

void SubscriberEvents::flush(const Publication& publication) {
  tell_if([&](const Waiting& event) { return event.publication == &publication; });
}

std::string SubscriberEvents::describe(const FollowerNote& note) const {
  if (note.node == context_.identity.node) return context_.process;
  const std::string described = directory_.describe(note.node);
  return described.empty() ? "pid " + std::to_string(note.pid) + (note.local ? " on this host" : "") : described;
}

}  // namespace fanfare
