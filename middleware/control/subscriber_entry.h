// The control side of one Subscriber.
#pragma once

#include <deque>

#include "config/pattern.h"
#include "middleware/control/context.h"
#include "middleware/delivery/readers.h"
#include "middleware/local/log_source.h"
#include "middleware/local/progress_page.h"

namespace fanfare {

// One stream that a subscriber follows, by the rails or through shared memory.
struct Image {
  ~Image() {
    if (reader) channel->tally.retire(reader->counters);
    for (size_t rail = 0; rail < links.size(); ++rail) channel->rail_tallies[rail].retire(links[rail]->counters);
  }

  uint64_t stream = 0;
  uint64_t node = 0;
  std::shared_ptr<ChannelState> channel;
  Budget::Reservation place;
  Budget::Reservation memory;
  std::shared_ptr<void> log_memory;
  Budget::Reservation unverified_place;
  Budget::Reservation unverified_memory;

  uint64_t capacity = 0;
  std::unique_ptr<RecvStream> recv_stream;
  std::vector<std::unique_ptr<ReceiverLink>> links;

  std::optional<uint32_t> progress_slot;
  Shared<Presence> presence;
  bool delays_decision = false;  // A rail keeps the stream's packets until the local publisher has answered.

  std::unique_ptr<Reader> reader;  // Null while a local publisher has yet to answer.
};

// What a subscriber remembers of streams that it does not follow now. The oldest are forgotten.
class PastStreams {
 public:
  struct Past {
    bool ended = false;
    bool reported = false;     // The subscriber has had a reader for it, or the news that it missed it.
    bool missed = false;       // That news said that it vanished at message one, so it can come back only from there.
    bool rails_first = false;  // Its log was refused or could not be mapped, and is asked for only if no rail has it.
    bool rails_only = false;   // Its log made no sense, or its publisher hung up.
    bool refusal_reported = false;
    bool lost = false;     // Before it vanished, which its publisher may never have heard.
    bool hung_up = false;  // It vanished because its publisher's local socket closed.
    Instant left_at;
    Mark resume;  // Where it vanished. Sequence 0 if it has not.
  };

  Past get(uint64_t stream) const {
    for (const Shelf* shelf : {&proven_, &doubtful_}) {
      if (shelf->streams.contains(stream)) return shelf->streams.at(stream);
    }
    return {};
  }

  Past& operator[](uint64_t stream) { return put(proven_, stream); }

  // For a stream that may be invented, and so must not push real ones out.
  Past& doubtful(uint64_t stream) { return put(proven_.streams.contains(stream) ? proven_ : doubtful_, stream); }

 private:
  struct Shelf {
    std::map<uint64_t, Past> streams;
    std::deque<uint64_t> order;
  };

  Past& put(Shelf& shelf, uint64_t stream) {
    const auto [entry, is_new] = shelf.streams.try_emplace(stream, get(stream));
    if (is_new) shelf.order.push_back(stream);
    if (shelf.order.size() > 4 * limits::kStreams) {
      shelf.streams.erase(shelf.order.front());
      shelf.order.pop_front();
    }
    return entry->second;
  }

  Shelf proven_;
  Shelf doubtful_;
};

struct SubscriberEntry {
  // Its use of one channel.
  struct Use {
    std::shared_ptr<ChannelState> state;
    std::shared_ptr<void> membership;
    std::map<std::string, Instant> patterns;  // That need it, and since when.
    Instant mentioned_at = kEndOfTime;        // By the directory, if only that made it known.

    Instant since() const {
      Instant earliest = kEndOfTime;
      for (const auto& [pattern, at] : patterns) earliest = std::min(earliest, at);
      return earliest;
    }
  };

  SubscriberEntry(Context& context, const SubscriberOptions& chosen)
      : id(context.new_id()),
        options(chosen),
        progress_page(context.rendezvous ? std::make_unique<ProgressPage>() : nullptr),
        sleeper(progress_page ? &progress_page->sleeps() : &sleeps),
        readers(filter, context.environment.now) {}

  // kEndOfTime if it does not want the channel.
  Instant wants_since(const Channel& channel) const {
    const auto use = uses.find(channel.id);
    Instant since = use != uses.end() ? use->second.since() : kEndOfTime;
    for (const auto& [pattern, at] : open_ended) {
      if (at < since && !channel.shared() && matches(pattern, channel.name)) since = at;
    }
    return since;
  }

  const uint64_t id;
  const SubscriberOptions options;
  SleepCount sleeps{0};
  const std::unique_ptr<ProgressPage> progress_page;

  // The subscriber's thread owns these, but for the ends of their queues.
  Sleeper sleeper;
  EventQueue events{&sleeper.waker()};
  TopicFilter filter;
  Readers readers;

  // Under the node's lock.
  std::map<std::string, std::vector<uint64_t>> patterns;  // With the channels that the configuration gave each.
  std::map<std::string, Instant> open_ended;
  std::map<uint64_t, Use> uses;
  std::map<uint64_t, std::unique_ptr<Image>> images;
  std::vector<std::unique_ptr<Image>> leaving;
  PastStreams past;
  uint64_t retirements_seen = 0;
  bool closed = false;
};

using SubscriberEntries = std::map<uint64_t, std::unique_ptr<SubscriberEntry>>;

}  // namespace fanfare
