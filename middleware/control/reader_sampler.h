// Keeps up what a subscriber may ask of its streams, at no cost to the data path: when their messages had arrived by,
// and their publishers' names.
#pragma once

#include "middleware/control/publisher_checks.h"

namespace fanfare {

class ReaderSampler {
 public:
  ReaderSampler(const SubscriberEntries& entries, const PublisherChecks& publishers)
      : entries_(entries), publishers_(publishers) {}

  // Returns whether the image's publisher has a name now.
  static bool name_publisher(Image& image, const PublisherChecks& publishers);

  // Visits some of the readers, in turn. Returns when to call again, if sooner than usual.
  Instant run(const std::function<Instant()>& clock);

 private:
  const SubscriberEntries& entries_;
  const PublisherChecks& publishers_;
  std::pair<uint64_t, uint64_t> visited_;  // The last subscriber and stream.
  Instant next_round_;
};

}  // namespace fanfare
