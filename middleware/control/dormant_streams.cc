#include "middleware/control/dormant_streams.h"

namespace fanfare {
namespace {

constexpr Duration kTrimRetry = 250ms;

}  // namespace

Follow* DormantStreams::find(uint64_t subscriber, uint64_t stream) const {
  const auto port = ports_.find(subscriber);
  if (port == ports_.end()) return nullptr;
  const auto follow = port->second->follows.find(stream);
  return follow != port->second->follows.end() && follow->second->inflow ? follow->second.get() : nullptr;
}

void DormantStreams::on_dormancy(uint64_t stream) {
  for (const auto& [id, port] : ports_) {
    if (find(id, stream) != nullptr) watched_.try_emplace({id, stream});
  }
}

void DormantStreams::run(Instant now) {
  for (auto entry = watched_.begin(); entry != watched_.end();) {
    Follow* follow = find(entry->first.first, entry->first.second);
    entry = follow != nullptr && keep_watching(*follow, entry->second, now) ? std::next(entry) : watched_.erase(entry);
  }
  short_of_room_ = false;
}

bool DormantStreams::keep_watching(Follow& follow, Watch& watch, Instant now) {
  const Inflow& inflow = *follow.inflow;
  if (!context_.rails.has_done(watch.asked)) return true;
  if (!inflow.all_lanes(&Lane::dormant)) {
    for (size_t rail = 0; watch.trimming && rail < inflow.lanes.size(); ++rail) {
      inflow.lanes[rail]->window.memory().populate(context_.rails.placement(rail));
    }
    return false;
  }
  const bool trimmed = watch.trimming && inflow.all_lanes(&Lane::trimmed);
  if (trimmed && short_of_room_ && !std::exchange(watch.abandoned, true))
    context_.rails.post_all(command::Abandon{follow.stream});
  if (!trimmed && now >= watch.retry_at && inflow.consumed.get() >= inflow.frontier()) {
    watch.retry_at = now + kTrimRetry;
    trim(follow, watch);
  }
  return true;
}

// Only a rail can tell that no packet is being written, so it trades the ring for one that has no pages yet.
void DormantStreams::trim(Follow& follow, Watch& watch) try {
  for (size_t rail = 0; rail < follow.taps.size(); ++rail) {
    Placement placement = context_.rails.placement(rail);
    placement.faults = Placement::Faults::kOnUse;
    const auto spare = std::make_shared<RingMemory>(RingMemory::create(follow.capacity, placement, false));
    context_.rails.post(rail, command::Trim{follow.taps[rail].get(), spare.get()});
    context_.rails.bury(spare);
    watch.trimming = true;
    watch.asked = context_.rails.ticket();
  }
} catch (const Error&) {
  return;  // The old ring stays until the next attempt, or until the stream vanishes.
}

}  // namespace fanfare
