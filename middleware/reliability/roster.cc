#include "middleware/reliability/roster.h"

namespace fanfare {
namespace {

constexpr Duration kNoteInterval = 250ms;

// Nothing announces the progress of a local subscriber or another rail, so a log that they hold is polled.
constexpr Duration kFirstHeldPoll = 20us;
constexpr Duration kLongestHeldPoll = 2ms;
constexpr Duration kMappingPoll = 5ms;

// A subscriber that is getting ready prolongs the stream's start, but not for ever.
constexpr Duration kLongestStart = 10s;

template <typename T>
void change(T& field, T value, bool& changed) {
  changed |= field != value;
  field = value;
}

}  // namespace

Mark choose_start(const JoinRequest& request, Instant born, Mark origin, Mark oldest, const Log::Tip& tip) {
  if (request.resume) return request.known;
  if (request.subscribed_at <= born) return origin;
  if (request.from == From::kOldest) return oldest;
  const bool heard = request.known.sequence != 0 && request.known.position < tip.head.position;
  Mark start = heard ? request.known : tip.head;
  if (request.from == From::kLast && tip.newest < start.position) start = {tip.newest, tip.head.sequence - 1};
  return start.position < oldest.position ? oldest : start;
}

Roster::Roster(Outflow& outflow, Counters& counters)
    : outflow_(outflow), counters_(counters), expiry_(outflow.settings->lifespan, outflow.log.origin().position) {}

// The row of one that has left only keeps out its late statuses, so the oldest of those gives way to a newcomer.
Roster::Follower* Roster::enrol_remote(const FollowerNote& note, Instant now) {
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

bool Roster::on_status(const Remote& from, const wire::Status& status, bool leaving, Instant now) {
  if ((status.flags & wire::Status::kJoining) != 0) {
    joining_until_ = std::min(now + timing::kJoining, outflow_.born + kLongestStart);
  }
  if (status.subscriber == 0) return true;

  Follower* follower = followers_.find(status.subscriber);
  const bool returned = follower != nullptr && follower->note.standing == Standing::kLeft;
  const bool stale = returned && !follower->note.died && wire::distance(follower->left_at, status.timestamp) <= 0;
  if (stale || (returned && (leaving || follower->changed))) return true;
  if (follower == nullptr || returned) {
    follower = enrol_remote(
        {.stream = outflow_.stream, .subscriber = status.subscriber, .node = from.node, .pid = from.pid}, now);
  }
  if (follower == nullptr) return leaving;
  if (follower->local != nullptr) return true;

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
  // With many subscribers, a review for each status would be quadratic. They wait for the next that is due.
  due_ = std::min(due_, follower->changed || short_of_room_ ? now : now + timing::kBusyInterval);
  return true;
}

void Roster::add_local(const LocalJoin& join, Instant now) {
  const Log& log = outflow_.log;
  const Mark start = choose_start(join.request, outflow_.born, log.origin(), log.mark_at(outflow_.oldest()), log.tip());
  // It may have followed by the rails before. Two nodes that claim one subscriber's id share a row.
  const Follower* before = followers_.find(join.subscriber);
  const bool lost = before != nullptr && before->note.lost;
  if (before == nullptr || before->local == nullptr) ++locals_;
  followers_.erase(join.subscriber);
  followers_.add({.id = join.subscriber,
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
  due_ = now;
}

void Roster::remove_local(uint64_t subscriber, Instant now) {
  const Follower* follower = followers_.find(subscriber);
  if (follower == nullptr || follower->local == nullptr) return;
  followers_.erase(subscriber);
  --locals_;
  due_ = now;
}

void Roster::on_pause(Duration pause) {
  for (Follower& follower : followers_) {
    follower.heard_at += pause;
    follower.stalled_since = after(follower.stalled_since, pause);
  }
}

void Roster::advance(Follower& follower, Position consumed) {
  if (consumed <= follower.consumed) return;
  follower.consumed = consumed;
  follower.stalled_since = kEndOfTime;
  if (follower.note.standing == Standing::kEvicted && consumed >= outflow_.log.retained()) {
    change(follower.note.standing, Standing::kActive, follower.changed);
  }
}

Instant Roster::review(Notes& notes, Instant now) {
  const Log& log = outflow_.log;
  const bool closed = log.closed();
  const Position head = log.head();

  // A subscriber cannot be blamed for what no rail has sent yet, unless no rail is sending at all.
  Position unsent = head;
  Position offered = 0;
  for (const Outflow::RailState& rail : outflow_.rail_states()) {
    if (rail.role.get() != Role::kCarrying) continue;
    unsent = std::min(unsent, rail.boundary.get());
    offered = std::max(offered, rail.boundary.get());
  }
  if (std::none_of(outflow_.rails.begin(), outflow_.rails.end(),
                   [](const auto& rail) { return rail.role.get() == Role::kCarrying; })) {
    offered = head;
  }

  Instant due = followers_.empty() ? kEndOfTime : idle_tick(now, outflow_.group);
  Position hold = unsent;
  eviction_near_ = false;
  for (Follower& follower : followers_) {
    FollowerNote& note = follower.note;
    if (follower.local != nullptr) read_progress(follower, closed, head, now);
    if (follower.local != nullptr && !note.mapped) due = std::min(due, now + kMappingPoll);
    due = std::min(due, judge(follower, follower.local != nullptr ? head : offered, now));
    change(note.complete, closed && follower.received >= head, follower.changed);
    if (outflow_.waits() && note.standing == Standing::kActive && !note.observer) {
      hold = std::min(hold, follower.consumed);
    }
    report(follower, head, notes, now);
    if (follower.changed) due = std::min(due, now + 1ms);
  }
  followers_.erase_if([&](const Follower& follower) {
    return follower.note.standing == Standing::kLeft && !follower.changed && now >= follower.heard_at + timing::kVanish;
  });

  outflow_.used.update(std::min(head - hold, log.capacity()));
  look_at_ = head + (outflow_.settings->lifespan == kNever ? log.capacity() / Log::kSegments : 1);
  due = std::min({due, expire(now), closed ? drain(now) : reclaim(hold, now)});
  const bool held_by_subscriber = short_of_room_ && !closed && hold < unsent;
  if (outflow_.wants_status.update(held_by_subscriber || eviction_near_)) outflow_.nudge_from(1);
  return due;
}

// A local reader's mapping outlives the publisher, so a mapped log counts as received. If the log has overwritten the
// reader's position, it has lost messages, whether or not it knows yet.
void Roster::read_progress(Follower& follower, bool closed, Position head, Instant now) {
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
Instant Roster::judge(Follower& follower, Position offered, Instant now) {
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
  eviction_near_ |= now >= ask_at && follower.local == nullptr;
  return now < ask_at ? ask_at : evict_at;
}

void Roster::report(Follower& follower, Position head, Notes& notes, Instant now) {
  const uint64_t lag = head - std::min(head, follower.consumed);
  const bool worth_repeating = lag != follower.note.lag_bytes || follower.note.naks != 0;
  const bool periodic = follower.note.standing != Standing::kLeft && now >= follower.noted_at + kNoteInterval;
  if (!follower.changed && !(periodic && worth_repeating)) return;
  follower.note.lag_bytes = lag;
  if (!notes.post(follower.note, follower.changed)) return;
  follower.changed = false;
  follower.noted_at = now;
}

Instant Roster::reclaim(Position hold, Instant now) {
  Log& log = outflow_.log;
  const Instant start_ends = std::max(outflow_.start_ends(), outflow_.waits() ? joining_until_ : kLongAgo);
  if (now < start_ends) return std::min(start_ends, now + timing::kStart / 2);

  const Position before = log.retained();
  const bool at_start = before == log.origin().position && now < outflow_.born + kLongestStart;
  if (at_start && outflow_.waits() && outflow_.awaited.get()) return now + kMappingPoll;
  const bool was_short = std::exchange(short_of_room_, !log.make_room(hold));
  const bool moved = log.retained() != before;
  if (moved) outflow_.nudge_from(1);
  if (!short_of_room_) return kEndOfTime;
  if (moved || !was_short) held_poll_.restart(kFirstHeldPoll);
  return now + held_poll_.next(kLongestHeldPoll);
}

Instant Roster::expire(Instant now) {
  if (outflow_.settings->lifespan == kNever) return kEndOfTime;
  if (outflow_.expired.update(expiry_.advance(outflow_.log.head(), now))) outflow_.nudge_from(1);
  return expiry_.due();
}

Instant Roster::drain(Instant now) {
  const Position head = outflow_.log.head();
  bool anyone = false;
  bool all_received = true;
  bool all_saw_close = true;
  bool all_noted = true;
  for (const Follower& follower : followers_) {
    all_noted &= !follower.changed;
    if (follower.note.standing != Standing::kActive || follower.note.observer) continue;
    anyone = true;
    all_received &= follower.note.complete;
    all_saw_close &= follower.saw_close;
  }

  // Each rail may have listeners that no other reaches, so none may still be sending.
  bool on_air = false;
  bool sending = false;
  for (const Outflow::RailState& rail : outflow_.rail_states()) {
    const Role role = rail.role.get();
    on_air |= role == Role::kQuiet || role == Role::kCarrying;
    sending |= role == Role::kCarrying && rail.sent.get() != head;
  }
  const bool confirmed = anyone && all_received && (outflow_.reliable() || !sending);
  if (head == outflow_.log.origin().position || confirmed || (on_air && !sending)) outflow_.all_sent.update(true);

  // Wait up to kLeave for every subscriber to acknowledge the close. One that misses it reports kStreamVanished.
  const bool delivered = outflow_.all_sent.get() && (all_received || !outflow_.reliable());
  all_received_at_ = delivered ? std::min(all_received_at_, now) : kEndOfTime;
  const bool told = all_saw_close || now >= after(all_received_at_, timing::kLeave);
  const bool awaited = outflow_.awaited.get() && head != outflow_.log.origin().position;
  const bool started = now >= std::max(outflow_.start_ends(), joining_until_) && !awaited;
  outflow_.drained.update(delivered && told && started && all_noted);
  return outflow_.drained.get() ? kEndOfTime : now + 2ms;
}

}  // namespace fanfare
