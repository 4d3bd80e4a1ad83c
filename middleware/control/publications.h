// The streams that a node publishes, and what it knows of their subscribers.
#pragma once

#include <fanfare/publisher.h>

#include "middleware/control/context.h"
#include "middleware/directory/directory.h"
#include "middleware/local/log_server.h"

namespace fanfare {

// The control side of one Publisher.
struct PublisherPort {
  NoticeBox notices;
  Shared<size_t> subscriber_count;
  std::map<uint64_t, size_t> streams_by_subscriber;
};

struct Publication {
  Publication(const OutflowPlan& plan, RingMemory ring, Mark origin) : outflow(plan, std::move(ring), origin) {}

  Outflow outflow;
  Counters counters;  // The publisher's.
  std::vector<std::unique_ptr<Station>> stations;
  PublisherPort* port = nullptr;
  std::shared_ptr<ChannelState> channel;
  std::shared_ptr<void> membership;
  Budget::Reservation memory;
  std::map<uint64_t, FollowerNote> followers;
  std::set<uint64_t> left_with_loss;
  std::set<uint64_t> left_complete;
};

class Publications final : LogServer::Host {
 public:
  Publications(Context& context, const Directory& directory);

  // Throws Error. It stays valid until it is removed.
  Publication& open(const Channel& channel, PublisherPort& port);
  std::shared_ptr<Publication> remove(Publication& publication);

  static DrainResult drain_result(std::span<Publication* const> publications);

  void on_note(const FollowerNote& note);
  void run(bool local_activity, Instant now);

  // The topics that it publishes on channels of their own.
  std::vector<std::string> topics() const;
  std::multimap<uint64_t, StreamReport> reports_by_channel() const;

  std::vector<const Publication*> list() const;
  Seats& seats() { return seats_; }

 private:
  void add_local(uint64_t stream, const LocalJoin& join) override;
  void remove_local(uint64_t stream, uint64_t subscriber) override;

  size_t take_slot();
  size_t choose_home() const;
  void count_subscriber(PublisherPort& port, uint64_t subscriber, bool present);
  std::string describe(const FollowerNote& note) const;

  Context& context_;
  const Directory& directory_;
  std::map<uint64_t, std::shared_ptr<Publication>> publications_;
  std::vector<size_t> free_slots_;
  std::array<size_t, limits::kRails> homed_{};  // How many streams call each rail home.
  Seats seats_{context_.tables.local_subscribers};
  std::optional<LogServer> server_;
};

}  // namespace fanfare
