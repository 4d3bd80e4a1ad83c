#include "middleware/control/dormant_streams.h"

namespace fanfare {
namespace {

constexpr Duration kTrimRetry = 250ms;

}  // namespace

Image* DormantStreams::find(uint64_t subscriber, uint64_t stream) const {
  const auto entry = entries_.find(subscriber);
  if (entry == entries_.end()) return nullptr;
  const auto image = entry->second->images.find(stream);
  return image != entry->second->images.end() && image->second->recv_stream ? image->second.get() : nullptr;
}

void DormantStreams::on_dormancy(uint64_t stream) {
  for (const auto& [id, entry] : entries_) {
    if (find(id, stream) != nullptr) watched_.try_emplace({id, stream});
  }
}

void DormantStreams::run(Instant now) {
  for (auto row = watched_.begin(); row != watched_.end();) {
    Image* image = find(row->first.first, row->first.second);
    row = image != nullptr && keep_watching(*image, row->second, now) ? std::next(row) : watched_.erase(row);
  }
  short_of_room_ = false;
}

bool DormantStreams::keep_watching(Image& image, Watch& watch, Instant now) {
  const RecvStream& recv_stream = *image.recv_stream;
  if (!context_.rails.has_done(watch.asked)) return true;
  if (!recv_stream.all_windows(&RailWindow::dormant)) {
    for (size_t rail = 0; watch.trimming && rail < recv_stream.rail_windows.size(); ++rail) {
      recv_stream.rail_windows[rail]->window.memory().populate(context_.rails.placement(rail));
    }
    return false;
  }
  const bool trimmed = watch.trimming && recv_stream.all_windows(&RailWindow::trimmed);
  if (trimmed && short_of_room_ && !std::exchange(watch.abandoned, true))
    context_.rails.post_all(command::Abandon{image.stream});
  if (!trimmed && now >= watch.retry_at && recv_stream.consumed.get() >= recv_stream.frontier()) {
    watch.retry_at = now + kTrimRetry;
    trim(image, watch);
  }
  return true;
}

// Only a rail can tell that no packet is being written, so the rail swaps the ring for one that has no pages yet.
void DormantStreams::trim(Image& image, Watch& watch) try {
  for (size_t rail = 0; rail < image.links.size(); ++rail) {
    Placement placement = context_.rails.placement(rail);
    placement.faults = Placement::Faults::kOnUse;
    const auto spare = std::make_shared<RingMemory>(RingMemory::create(image.capacity, placement, false));
    context_.rails.prepare();
    context_.rails.post(rail, command::Trim{image.links[rail].get(), spare.get()});
    context_.rails.free_after_commands(spare);
    watch.trimming = true;
    watch.asked = context_.rails.fence();
  }
} catch (const Error&) {
  return;  // The old ring stays until the next attempt, or until the stream vanishes.
}

}  // namespace fanfare
