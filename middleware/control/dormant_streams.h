// Frees the memory of fully read windows whose publisher has fallen silent. A publisher that keeps crashing would
// otherwise leave a full window behind for 5 s each time.
#pragma once

#include "middleware/control/subscriber_entry.h"

namespace fanfare {

class DormantStreams {
 public:
  DormantStreams(Context& context, SubscriberEntries& entries) : context_(context), entries_(entries) {}

  void on_dormancy(uint64_t stream);

  // A trimmed stream keeps its share of `memory_limit`, since it may come back. This makes every such stream vanish
  // now.
  void abandon_trimmed() { short_of_room_ = true; }

  void run(Instant now);

 private:
  struct Watch {
    bool trimming = false;  // The rails have been asked.
    bool abandoned = false;
    Rails::CommandFence asked{};
    Instant retry_at;
  };

  Image* find(uint64_t subscriber, uint64_t stream) const;
  bool keep_watching(Image& image, Watch& watch, Instant now);
  void trim(Image& image, Watch& watch);

  Context& context_;
  SubscriberEntries& entries_;
  bool short_of_room_ = false;
  std::map<std::pair<uint64_t, uint64_t>, Watch> watched_;  // By subscriber and stream.
};

}  // namespace fanfare
