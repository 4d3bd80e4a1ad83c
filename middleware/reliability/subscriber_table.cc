#include "middleware/reliability/subscriber_table.h"

#include "middleware/sync/check.h"

namespace fanfare {
namespace {

constexpr Duration kNoteInterval = 250ms;
constexpr Duration kMappingPoll = 5ms;  // Nothing announces that a local subscriber has mapped the log.

template <typename T>
void change(T& field, T value, bool& changed) {
  changed |= field != value;
  field = value;
}

}  // namespace

// The row of one that has left only keeps out its late statuses, so the oldest of those gives way to a newcomer.
SubscriberTable::Follower* SubscriberTable::add_remote(const FollowerNote& note, Instant now) {
  followers_.erase(note.subscriber);
  if (followers_.size() - locals_ == outflow_.tables.subscribers_per_stream) {
    const Follower* oldest = nullptr;
    for (const Follower& other : followers_) {
      const bool spent = other.note.standing == Standing::kLeft && !other.changed;
      if (spent && (oldest == nullptr || other.heard_at < oldest->heard_at)) oldest = &other;
    }
    if (oldest == nullptr) return nullptr;
    followers_.erase(oldest->id);
  }
  return followers_.add({.id = note.subscriber, .note = note, .heard_at = now});
}

SubscriberTable::StatusEffect SubscriberTable::on_status(const Remote& from, const wire::Status& status, bool leaving,
                                                         Instant now) {
  if (status.subscriber == 0) return StatusEffect::kNone;

  Follower* follower = followers_.find(status.subscriber);
  const bool returned = follower != nullptr && follower->note.standing == Standing::kLeft;
  const bool stale = returned && !follower->note.died && wire::distance(follower->left_at, status.timestamp) <= 0;
  if (stale || (returned && (leaving || follower->changed))) return StatusEffect::kNone;
  if (follower == nullptr || returned) {
    follower = add_remote(
        {.stream = outflow_.stream, .subscriber = status.subscriber, .node = from.node, .pid = from.pid}, now);
  }
  if (follower == nullptr) return leaving ? StatusEffect::kNone : StatusEffect::kRefused;
  if (follower->local != nullptr) return StatusEffect::kNone;

  follower->heard_at = now;
  follower->received = std::max(follower->received, status.received);
  follower->saw_close |= (status.flags & wire::Status::kSawClose) != 0;
  follower->note.naks = std::max(follower->note.naks, status.naks);
  if ((status.flags & wire::Status::kLost) != 0) change(follower->note.lost, true, follower->changed);
  advance(*follower, status.consumed);
  if (leaving) {
    change(follower->note.standing, Standing::kLeft, follower->changed);
    follower->left_at = status.timestamp;
  }
  return follower->changed ? StatusEffect::kChange : StatusEffect::kProgress;
}

void SubscriberTable::add_local(const LocalJoin& join, Instant now) {
  const Log& log = outflow_.log;
  const Mark start = choose_start(join.request, outflow_.born, log.origin(), log.mark_at(outflow_.oldest()), log.tip());
  // It may have followed by the rails before. Two nodes that claim one subscriber's id share a row.
  const Follower* before = followers_.find(join.subscriber);
  const bool lost = before != nullptr && before->note.lost;
  if (before == nullptr || before->local == nullptr) ++locals_;
  followers_.erase(join.subscriber);
  const Follower* added = followers_.add({.id = join.subscriber,
                                          .note = {.stream = outflow_.stream,
                                                   .subscriber = join.subscriber,
                                                   .node = join.node,
                                                   .pid = join.pid,
                                                   .start = start,
                                                   .slot = join.slot,
                                                   .local = true,
                                                   .observer = join.observer,
                                                   .lost = lost},
                                          .local = join.progress,
                                          .consumed = start.position,
                                          .heard_at = now});
  FANFARE_CHECK(added != nullptr);
}

void SubscriberTable::remove_local(uint64_t subscriber) {
  const Follower* follower = followers_.find(subscriber);
  if (follower == nullptr || follower->local == nullptr) return;
  followers_.erase(subscriber);
  --locals_;
}

void SubscriberTable::on_pause(Duration pause) {
  for (Follower& follower : followers_) {
    follower.heard_at += pause;
    follower.stalled_since = after(follower.stalled_since, pause);
  }
}

void SubscriberTable::advance(Follower& follower, Position consumed) {
  if (consumed <= follower.consumed) return;
  follower.consumed = consumed;
  follower.stalled_since = kEndOfTime;
  if (follower.note.standing == Standing::kEvicted && consumed >= outflow_.log.retained()) {
    change(follower.note.standing, Standing::kActive, follower.changed);
  }
}

SubscriberTable::Summary SubscriberTable::update(bool closed, Position head, Position offered, Notes& notes,
                                                 Instant now) {
  Summary summary{.due = followers_.empty() ? kEndOfTime : idle_tick(now, outflow_.group), .hold = head};
  for (Follower& follower : followers_) {
    FollowerNote& note = follower.note;
    const bool local = follower.local != nullptr;
    if (local) read_progress(follower, closed, head, now);
    if (local && !note.mapped) summary.due = std::min(summary.due, now + kMappingPoll);
    summary.due = std::min(summary.due, check_eviction(follower, local ? head : offered, summary.eviction_near, now));
    change(note.complete, closed && follower.received >= head, follower.changed);
    report(follower, head, notes, now);
    if (follower.changed) summary.due = std::min(summary.due, now + 1ms);
    summary.all_reported &= !follower.changed;

    if (note.standing != Standing::kActive || note.observer) continue;
    if (outflow_.waits()) summary.hold = std::min(summary.hold, follower.consumed);
    summary.any = true;
    summary.all_received &= note.complete;
    summary.all_saw_close &= follower.saw_close;
  }
  followers_.erase_if([&](const Follower& follower) {
    return follower.note.standing == Standing::kLeft && !follower.changed && now >= follower.heard_at + timing::kVanish;
  });
  return summary;
}

// A local reader's mapping outlives the publisher, so a mapped log counts as received. If the log has overwritten the
// reader's position, it has lost messages, whether or not it knows yet.
void SubscriberTable::read_progress(Follower& follower, bool closed, Position head, Instant now) {
  FollowerNote& note = follower.note;
  advance(follower, follower.local->consumed.get());
  const bool lapped = closed && follower.consumed < outflow_.log.retained();
  change(note.lost, note.lost || lapped || follower.local->lost.get() != 0, follower.changed);
  change(note.mapped, follower.local->mapped.get() != 0, follower.changed);
  if (note.mapped) follower.received = head;
  follower.saw_close = true;
  follower.heard_at = now;
}

// Evicts a follower that makes no progress, and forgets one that is long silent. Returns when to look again.
Instant SubscriberTable::check_eviction(Follower& follower, Position offered, bool& eviction_near, Instant now) {
  FollowerNote& note = follower.note;
  if (note.standing == Standing::kLeft || note.observer) return kEndOfTime;
  const Duration evict_after = outflow_.waits() ? outflow_.settings->evict_after : Duration{};

  // During a drain the silent stay, so that they are counted as behind.
  if (!outflow_.log.closed() && now >= after(follower.heard_at + timing::kForget, evict_after)) {
    change(note.standing, Standing::kLeft, follower.changed);
    note.died = true;
    note.received = follower.received;
    return kEndOfTime;
  }
  const bool has_all = outflow_.log.closed() && follower.received >= outflow_.log.head();
  if (!outflow_.waits() || note.standing == Standing::kEvicted || follower.consumed >= offered || has_all) {
    follower.stalled_since = kEndOfTime;
    return kEndOfTime;
  }
  follower.stalled_since = std::min(follower.stalled_since, now);
  if (evict_after == kNever) return kEndOfTime;
  const Instant evict_at = after(follower.stalled_since, evict_after);
  if (now >= evict_at) {
    change(note.standing, Standing::kEvicted, follower.changed);
    counters_.add(Counter::kEvictions);
    return kEndOfTime;
  }
  // Ask before evicting: its last status may simply be old.
  const Instant ask_at = after(follower.stalled_since, evict_after / 2);
  eviction_near |= now >= ask_at && follower.local == nullptr;
  return now < ask_at ? ask_at : evict_at;
}

void SubscriberTable::report(Follower& follower, Position head, Notes& notes, Instant now) {
  const uint64_t lag = head - std::min(head, follower.consumed);
  const bool worth_repeating = lag != follower.note.lag_bytes || follower.note.naks != 0;
  const bool periodic = follower.note.standing != Standing::kLeft && now >= follower.noted_at + kNoteInterval;
  if (!follower.changed && !(periodic && worth_repeating)) return;
  follower.note.lag_bytes = lag;
  if (!notes.post(follower.note, follower.changed)) return;
  follower.changed = false;
  follower.noted_at = now;
}

}  // namespace fanfare
