#include "middleware/reliability/retransmit_queue.h"

#include "config/limits.h"

namespace fanfare {
namespace {

constexpr Duration kBurst = 1ms;     // Of unspent budget that can be saved up.
constexpr Duration kHorizon = 20ms;  // A node that has booked its budget this far ahead is refused.

// Two nodes that ask for a range within this long, and four round trips, probably lost the same packet.
constexpr Duration kSameLoss = 10ms;

constexpr Duration kShortQueue = 2ms;
constexpr Duration kLongestQueue = 500ms;

}  // namespace

RetransmitQueue::RetransmitQueue(uint64_t budget, Counters& counters) : budget_(budget), counters_(counters) {
  repairs_.reserve(kCapacity);
}

void RetransmitQueue::request(const Remote& from, ReceiverCredit* credit, const wire::Nak& nak, Range range,
                              bool may_multicast, Instant now) {
  const Instant fresh_since = now - kSameLoss - (credit != nullptr ? 4 * credit->round_trip : Duration{});
  const uint64_t longest = std::max<uint64_t>(budget_ / 2 / (1s / kHorizon), limits::kMaxPacketBytes);
  while (!range.empty()) {
    Range piece{range.begin, std::min(range.end, range.begin + longest)};
    const Repair* earlier = latest_at(piece, from.node, fresh_since);
    range.begin = piece.end;

    // The packet number tells whether a multicast repair crossed this NAK. A timer could not, behind a long queue.
    const bool shared = earlier != nullptr && !earlier->multicast && earlier->to.node != from.node;
    const bool on_its_way = earlier != nullptr && !shared &&
                            (!earlier->sent() || (earlier->multicast ? wire::distance(nak.number, earlier->number) > 0
                                                                     : is_queued_on_the_way(*earlier, nak, now)));
    // Other nodes wait for a multicast repair, so it must not depend on the allowance of nodes without credit, which a
    // flood can exhaust.
    const bool multicast = shared && credit != nullptr && may_multicast;
    if (on_its_way) {
      counters_.add(Counter::kNaksAnswered);
    } else if (!add({.range = piece,
                     .next = piece.begin,
                     .to = from,
                     .echo = nak.timestamp,
                     .asked_with = nak.number,
                     .multicast = multicast},
                    credit, now)) {
      return counters_.add(Counter::kRepairsOverBudget);  // Safe: the receiver asks again.
    }
  }
}

// A unicast repair is behind the data that left before it. A node whose estimate of the round trip has yet to catch up
// with a queue would ask for it dozens of times. But the data may not be coming at all, where only unicast works.
bool RetransmitQueue::is_queued_on_the_way(const Repair& repair, const wire::Nak& nak, Instant now) {
  const bool data_arrives = nak.number != repair.asked_with;
  return wire::distance(nak.number, repair.number - 1) > 0 &&
         now < repair.at + (data_arrives ? kLongestQueue : kShortQueue);
}

// Returns the latest repair that covers the range's first byte, and shortens the range to where that answer holds.
const RetransmitQueue::Repair* RetransmitQueue::latest_at(Range& range, uint64_t node, Instant fresh_since) const {
  for (auto repair = repairs_.rbegin(); repair != repairs_.rend(); ++repair) {
    if (repair->range.end <= range.begin || repair->range.begin >= range.end) continue;
    if (repair->sent() && !repair->multicast && repair->to.node != node && repair->at < fresh_since) continue;
    if (repair->range.begin > range.begin) {
      range.end = repair->range.begin;
    } else {
      range.end = std::min(range.end, repair->range.end);
      return &*repair;
    }
  }
  return nullptr;
}

bool RetransmitQueue::add(Repair repair, ReceiverCredit* credit, Instant now) {
  Instant& free_at = credit != nullptr ? credit->repairs_free_at : strangers_free_at_;
  repair.at = std::max(free_at, now - kBurst);
  if (repair.at > now + kHorizon || pending_ >= (credit != nullptr ? kCapacity * 3 / 4 : kCapacity / 4)) return false;
  if (std::max(repair.at, free_at_) > now) counters_.add(Counter::kRepairsOverBudget);
  free_at = repair.at + time_for(repair.range.size(), std::max<uint64_t>(budget_ / (credit != nullptr ? 2 : 4), 1));

  if (repairs_.size() == kCapacity) {
    size_t to_forget = kCapacity / 4;
    std::erase_if(repairs_, [&](const Repair& old) { return old.sent() && to_forget > 0 && to_forget-- > 0; });
    first_unsent_ = 0;
  }
  repairs_.push_back(repair);
  ++pending_;
  return true;
}

std::optional<RetransmitQueue::Packet> RetransmitQueue::next(size_t bytes, const Offered& offered, uint32_t number,
                                                             Instant now) {
  if (free_at_ > now) return std::nullopt;
  while (first_unsent_ < repairs_.size() && repairs_[first_unsent_].sent()) ++first_unsent_;
  for (Repair& repair : std::span{repairs_}.subspan(first_unsent_)) {
    if (repair.sent() || repair.at > now) continue;
    const bool copied = repair.next < offered.copy.end;
    const Position begin = std::max(repair.next, copied ? offered.copy.begin : offered.oldest);
    const Range range{begin, std::min({repair.range.end, begin + bytes, copied ? offered.copy.end : repair.range.end})};
    repair.next = std::max(begin, range.end);
    repair.at = now;
    repair.number = number;
    if (repair.sent()) --pending_;
    if (range.empty()) continue;
    free_at_ = std::max(free_at_, now - kBurst) + time_for(range.size(), budget_);
    return Packet{range, repair.multicast ? nullptr : &repair.to.address, repair.echo};
  }
  return std::nullopt;
}

Instant RetransmitQueue::due() const {
  Instant earliest = kEndOfTime;
  for (const Repair& repair : std::span{repairs_}.subspan(first_unsent_)) {
    if (!repair.sent()) earliest = std::min(earliest, repair.at);
  }
  return std::max(earliest, free_at_);
}

void RetransmitQueue::clear() {
  repairs_.clear();
  first_unsent_ = pending_ = 0;
}

}  // namespace fanfare
