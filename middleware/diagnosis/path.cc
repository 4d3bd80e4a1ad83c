#include "middleware/diagnosis/path.h"

#include <algorithm>
#include <utility>

namespace fanfare::diagnosis {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRoutineCallGap = 2s;
constexpr Duration kRestingCallGap = 30s;
constexpr Duration kTroubledCallGap = 500ms;
constexpr Duration kAnswerTime = 150ms;  // Each end's control thread reads its packets every 40 ms.

// With half of all packets lost at random, a verdict is false about once in a million.
constexpr uint32_t kCallsPerRound = 16;
constexpr uint32_t kCallsForVerdict = 3 * kCallsPerRound;
constexpr uint32_t kCallsForComplaint = 8;
constexpr uint32_t kAnswersForVerdict = 32;
constexpr Duration kShortestTrial = 1500ms;  // A switch may take a second to act on a join.

constexpr Duration kRestAfterPassing = 2s;

// How long what a peer has said, or a suspicion, holds.
constexpr Duration kFresh = 3s;

}  // namespace

void Path::on_round(Instant now) {
  round_at_ = now;
  vouched_ = std::min(vouched_ + std::min(std::exchange(unvouched_, 0), kCallsPerRound), kCallsForVerdict);
  trials_[kDirectoryGroup].state = Trial::State::kIdle;
}

void Path::on_answer(const Probe& answer, Instant now) {
  answered_at_ = now;
  unanswered_ = unvouched_ = vouched_ = 0;
  for (const Test test : kTests) {
    Trial& trial = trials_[test];
    if ((answer.tests & bit(test)) != 0 && (test != kChannelGroup || answer.group == trial.group)) ++trial.answers;
  }
}

void Path::on_test_packet(const Probe& packet, Instant now) {
  for (const Test test : kTests) {
    Trial& trial = trials_[test];
    if ((packet.tests & bit(test)) == 0 || (test == kChannelGroup && packet.group != trial.group)) continue;
    if (std::exchange(trial.state, Trial::State::kIdle) != Trial::State::kIdle) trial.passed_at = now;
  }
}

void Path::suspect(Test test, uint32_t group, Instant now) {
  Trial& trial = trials_[test];
  if (trial.state == Trial::State::kIdle) {
    if (now < trial.passed_at + kRestAfterPassing) return;
    trial = {.state = Trial::State::kRunning, .group = group, .started_at = now};
  }
  if (trial.group != group) return;
  trial.suspected_at = now;
  if (trial.answers >= kAnswersForVerdict && now >= trial.started_at + kShortestTrial) {
    trial.state = Trial::State::kFailed;
  }
}

void Path::on_local_drops() {
  for (Trial& trial : trials_) trial.answers = 0;
}

Instant Path::next_call(bool insistent, bool hurried, bool resting) const {
  const bool testing = std::any_of(trials_.begin(), trials_.end(), [&](const Trial& trial) {
    // A peer that sends no test packet, as when it has left the group, is not asked in haste for long.
    const bool fruitful = trial.answers > 0 || answered_at_ < trial.started_at + kShortestTrial;
    return trial.state == Trial::State::kRunning && trial.answers < kAnswersForVerdict && fruitful;
  });
  const bool repeating = insistent && unanswered_ > 0;
  if (unvouched_ < kCallsPerRound && vouched_ < kCallsForVerdict) {
    if (testing || (repeating && unanswered_ > 1)) return last_call_at_;
    if (repeating || (hurried && unanswered_ == 0)) return last_call_at_ + kAnswerTime;
  }
  const bool troubled = repeating || (trials_in(Trial::State::kRunning) | trials_in(Trial::State::kFailed)) != 0;
  return last_call_at_ + (troubled ? kTroubledCallGap : resting ? kRestingCallGap : kRoutineCallGap);
}

Probe Path::make_call(Instant now) {
  for (Trial& trial : trials_) {
    if (now >= trial.suspected_at + kFresh) trial.state = Trial::State::kIdle;
  }
  const Probe call{.kind = Probe::kCall,
                   .echo = static_cast<uint64_t>(now.time_since_epoch().count()),
                   .flags = call_flags(),
                   .tests = trials_in(Trial::State::kRunning) | trials_in(Trial::State::kFailed),
                   .failed = trials_in(Trial::State::kFailed),
                   .group = trials_[kChannelGroup].group};
  last_call_at_ = now;
  ++unanswered_;
  ++unvouched_;
  return call;
}

void Path::stop_calling() {
  unanswered_ = unvouched_ = vouched_ = 0;
  trials_ = {};
}

unsigned Path::call_flags() const {
  return (unanswered_ >= kCallsForComplaint ? kUnanswered : 0) | (vouched_ >= kCallsForVerdict ? kBlocked : 0);
}

unsigned Path::trials_in(Trial::State state) const {
  unsigned mask = 0;
  for (const Test test : kTests) mask |= trials_[test].state == state ? bit(test) : 0;
  return mask;
}

void Path::on_call(const Probe& call, Instant now) {
  called_at_ = now;
  failed_there_ = call.failed;
  if ((call.flags & kUnanswered) != 0) {
    unanswered_call_at_ = now;
    on_note(call.flags, now);
  }
}

void Path::on_note(unsigned flags, Instant now) {
  if ((flags & kUnanswered) != 0) {
    complaint_ = flags;
    complained_at_ = now;
  }
  if ((flags & (kCallsArrive | kCallsMissing)) != 0) {
    reply_ = flags;
    replied_at_ = now;
  }
}

bool Path::has_complaint(Instant now) const { return now < complained_at_ + kFresh; }

unsigned Path::note(bool insistent, Instant now) const {
  // A peer that has fallen silent is not complained of for ever.
  const unsigned own = insistent && now < round_at_ + kFresh ? call_flags() : 0;
  if (!has_complaint(now)) return own;
  return own | (now < unanswered_call_at_ + 2 * kFresh ? kCallsArrive : kCallsMissing);
}

Path::Faults Path::faults(bool insistent, Instant now) const {
  Faults faults;
  const unsigned flags = note(insistent, now);
  if ((flags & kBlocked) != 0) {
    const unsigned reply = now < replied_at_ + 2 * kFresh ? reply_ : 0;
    ((reply & kCallsArrive) != 0 ? faults.unicast_from : reply != 0 ? faults.unicast_to : faults.everything_to) = true;
  }
  if ((complaint_ & kBlocked) != 0) {
    faults.unicast_to |= (flags & kCallsArrive) != 0;
    faults.unicast_from |= (flags & kCallsMissing) != 0;
  }
  if (now < answered_at_ + kFresh) faults.tests_from = trials_in(Trial::State::kFailed);
  if (now < called_at_ + kFresh) faults.tests_to = failed_there_;
  return faults;
}

}  // namespace fanfare::diagnosis
