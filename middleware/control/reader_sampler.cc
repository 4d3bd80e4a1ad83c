#include "middleware/control/reader_sampler.h"

namespace fanfare {
namespace {

// Each visit misses the cache, so visiting thousands at each pass would be most of an idle node's cost.
constexpr size_t kVisitsPerRound = 64;

constexpr Duration kShortestRound = 2ms;

// A name that is to come at all usually comes this soon, and announcements do not wake the control thread.
constexpr Duration kEagerForName = 100ms;

}  // namespace

bool ReaderSampler::name_publisher(Image& image, const PublisherChecks& publishers) {
  if (image.publisher) return true;
  image.publisher = publishers.name_of(image.node);
  if (image.publisher) image.reader->details.publisher.set(&*image.publisher);
  return image.publisher.has_value();
}

Instant ReaderSampler::run(const std::function<Instant()>& clock) {
  const Instant start = clock();
  if (start < next_round_) return kEndOfTime;
  next_round_ = start + kShortestRound;
  Instant due = kEndOfTime;
  size_t visits = 0;
  const auto [subscriber, stream] = std::exchange(visited_, {});
  for (auto entry = entries_.lower_bound(subscriber); entry != entries_.end(); ++entry) {
    const auto& images = entry->second->images;
    for (auto row = images.upper_bound(entry->first == subscriber ? stream : 0); row != images.end(); ++row) {
      Image& image = *row->second;
      if (!image.reader) continue;
      const Position arrived = image.reader->source->arrived();  // Before the clock, so that no sample is early.
      const Position consumed = image.reader->consumed.get();
      if (arrived > consumed) image.reader->details.samples.add(arrived, consumed, clock());
      if (!name_publisher(image, publishers_) && start < image.begun_at + kEagerForName) due = next_round_;
      if (++visits < kVisitsPerRound) continue;
      visited_ = {entry->first, row->first};
      return due;
    }
  }
  return due;
}

}  // namespace fanfare
