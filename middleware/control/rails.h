// The control thread's end of the rails: their transports, groups and command queues, and the objects that queued
// commands still point to.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "middleware/control/environment.h"
#include "middleware/control/prepared.h"
#include "middleware/counters/report.h"
#include "middleware/rail/rail.h"

namespace fanfare {

class Rails {
 public:
  // Stands for all commands posted so far.
  using CommandFence = std::array<uint64_t, limits::kRails>;

  // Opens each transport. Throws Error.
  Rails(const Config& config, const Environment& environment, const Identity& identity, const TransportFactory& open,
        Waker& control, const Placement& placement);

  size_t size() const { return entries_.size(); }
  Rail& operator[](size_t rail) const { return *entries_[rail].rail; }
  std::span<RailWakeup* const> wakeups() const { return wakeups_; }
  const Placement& placement(size_t rail) const { return entries_[rail].placement; }
  const std::string& name(size_t rail) const { return entries_[rail].name; }
  bool works(size_t rail) const { return entries_[rail].works(); }  // Its port is up, and no join is failing.
  bool any_works() const {
    return std::any_of(entries_.begin(), entries_.end(), [](const Entry& entry) { return entry.works(); });
  }

  Service service(size_t rail) const { return entries_[rail].service; }
  void set_service(size_t rail, Service service);

  // After this, a few commands for each rail and a few deferred frees need no allocation.
  void prepare();

  // Commands that do not fit the rail's queue yet are kept here, in order.
  void post(size_t rail, const Command& command);
  void post_all(const Command& command);
  bool is_backed_up(size_t rail) const { return !entries_[rail].unposted.empty(); }

  bool any_backed_up() const;
  // Any thread, without the node's lock. Wakes each rail that has not polled since then, and returns the earliest of
  // their last polls.
  Instant poll_since(Instant time) const {
    Instant earliest = kEndOfTime;
    for (size_t rail = 0; rail < size(); ++rail) earliest = std::min(earliest, (*this)[rail].poll_since(time));
    return earliest;
  }

  bool has_rail_events() const;

  CommandFence fence() const;
  bool has_done(const CommandFence& fence) const;

  // Keeps `object` alive until every rail has carried out the commands posted so far.
  void free_after_commands(std::shared_ptr<void> object) { deferred_frees_.push({fence(), std::move(object)}); }

  // For when the rails have stopped.
  void free_all() {
    while (!deferred_frees_.empty()) deferred_frees_.pop();
  }

  // Posts the kept commands and runs the deferred frees that are due. Returns how soon to call again. The interval
  // backs off while no rail makes progress, because a caller that drives the rails may be away for long.
  Duration catch_up();

  // The group is joined for as long as the handle lives. A member that receives may send too.
  std::shared_ptr<void> join(const Group& group, Membership membership);

  // Whether the group is joined on every rail that is up.
  bool joined(const Group& group) const;

  // Returns when to call again. It adds a kUp when joins that failed have all succeeded or been withdrawn.
  Instant maintain(size_t rail, Instant now, std::vector<LinkEvent>& events);

  RailReport report(size_t rail) const;
  void count_malformed(size_t rail) { ++entries_[rail].malformed; }

 private:
  struct Entry {
    RailConfig config;
    Placement placement;
    std::unique_ptr<Transport> transport;
    std::string name;
    std::unique_ptr<Rail> rail;
    PreparedQueue<Command> unposted;
    uint64_t posted = 0;
    bool up = true;
    bool joins_failing = false;
    Service service = Service::kIn;
    uint64_t failures = 0;
    uint64_t malformed = 0;

    bool works() const { return up && !joins_failing && service != Service::kOut; }
  };
  struct Members {
    Group group;
    uint32_t senders = 0;
    uint32_t receivers = 0;
    bool applied = true;  // Every transport has taken `membership`.

    Membership membership() const {
      return receivers > 0 ? Membership::kReceive : senders > 0 ? Membership::kSend : Membership::kNone;
    }
  };
  struct DeferredFree {
    CommandFence fence;
    std::shared_ptr<void> object;
  };

  static void flush(Entry& entry);
  void count_member(const Group& group, Membership membership, int change);
  void apply(Members& members);
  void apply_all();
  bool has_joined_all(const Entry& entry) const;

  std::map<uint32_t, Members> groups_;  // By index.
  PreparedQueue<DeferredFree> deferred_frees_;
  bool all_applied_ = true;
  uint64_t done_before_ = 0;
  Backoff catch_up_interval_;
  std::deque<Entry> entries_;
  std::vector<RailWakeup*> wakeups_;
};

// How long a rail keeps polling after its last message, before it parks a log or sleeps.
Duration linger_of(const Config& config, const RailConfig& rail);

}  // namespace fanfare
