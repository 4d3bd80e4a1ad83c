#include "middleware/reliability/pacer.h"

#include <utility>

#include "middleware/reliability/round_trip.h"

namespace fanfare {
namespace {

constexpr uint32_t kLargestWindow = 1 << 20;

// A review visits every listener, so in a crowd one serves many statuses. A blocked sender does not wait for it.
constexpr size_t kFewListeners = 32;
constexpr Duration kCrowdReview = 100us;

Instant expiry_of(const Listener& listener) {
  return listener.heard_at + (listener.joining ? timing::kJoining + 2 * listener.round_trip : timing::kForget);
}

}  // namespace

Pacer::Pacer(Pace pace, Duration patience, size_t most_listeners)
    : pace_(pace), patience_(patience), listeners_(most_listeners), paced_(pace != Pace::kNone) {}

Listener* Pacer::on_status(uint64_t node, const wire::Status& status, uint32_t sent, Instant now) {
  const uint32_t number = wire::distance(status.number, sent) >= 0 ? status.number : sent;
  Listener* listener = listeners_.find(node);
  if (listener == nullptr) listener = listeners_.add({.id = node, .number = number, .advanced_at = now});
  if (listener == nullptr) return nullptr;

  // Being heard is not enough to be waited for: a node that hears nothing itself still sends statuses.
  listener->joining = status.subscriber == 0 && (status.flags & wire::Status::kJoining) != 0;
  const bool advanced = sent - number < sent - listener->number;
  if (advanced) listener->number = number;
  if (advanced || number == sent) listener->ignored = false;
  if (advanced || listener->joining) listener->advanced_at = now;
  listener->window = std::min(status.window, kLargestWindow);
  listener->round_trip = std::min<Duration>(status.round_trip_microseconds * 1us, RoundTrip::kLongest);
  listener->heard_at = now;
  if (std::exchange(opening_, false) || listeners_.size() <= kFewListeners) {
    changed_ = true;
  } else {
    due_ = std::min(due_, now + kCrowdReview);
  }
  return listener;
}

void Pacer::remove(uint64_t node) {
  listeners_.erase(node);
  changed_ = true;
}

void Pacer::on_pause(Duration pause) {
  for (Listener& listener : listeners_) listener.heard_at += pause;
  blocked_since_ = kEndOfTime;
}

Instant Pacer::review(uint32_t sent, bool blocked, Instant now) {
  blocked_since_ = blocked ? std::min(blocked_since_, now) : kEndOfTime;
  if (opening_) {
    const Instant give_up = after(blocked_since_, kFirstAnswerWait);
    if (now < give_up) return give_up;
    opening_ = false;
  }

  listeners_.erase_if([&](const Listener& listener) { return now >= expiry_of(listener); });
  changed_ = paced_ = anyone_listens_ = anyone_joins_ = false;
  longest_round_trip_ = {};
  due_ = kEndOfTime;
  Instant next_to_ignore = kEndOfTime;
  int64_t allowed = 0;
  for (Listener& listener : listeners_) {
    (listener.joining ? anyone_joins_ : anyone_listens_) = true;
    longest_round_trip_ = std::max(longest_round_trip_, listener.round_trip);
    due_ = std::min(due_, expiry_of(listener));
    if (pace_ == Pace::kNone || listener.window == 0 || listener.ignored) continue;

    const int64_t slack = int64_t{listener.window} - (sent - listener.number);
    if (blocked && slack <= 0) {
      const Instant give_up = std::max(blocked_since_, listener.advanced_at) + patience_ + 4 * listener.round_trip;
      listener.ignored = now >= give_up;
      if (listener.ignored) continue;
      next_to_ignore = std::min(next_to_ignore, give_up);
    }
    allowed = !paced_ ? slack : pace_ == Pace::kSlowest ? std::min(allowed, slack) : std::max(allowed, slack);
    paced_ = true;
  }
  limit_ = sent + static_cast<uint32_t>(std::max<int64_t>(allowed, 0));
  if (allowance(sent) > 0) blocked_since_ = kEndOfTime;
  return std::min(due_, next_to_ignore);
}

}  // namespace fanfare
