// Schedules a rail's senders: by news from their publishers, by packets, by timers and by priority. An idle one costs
// the loop nothing.
#pragma once

#include "middleware/rail/egress.h"
#include "middleware/rail/station.h"

namespace fanfare {

class SendSide {
 public:
  // A log is polled until it has been idle for `linger`.
  SendSide(size_t rail, Transport& transport, Egress& egress, Notes& notes, ReadySet& ready, Duration linger);

  void add(Station& station);
  void remove(Station& station, Instant now);

  Station* find(uint64_t stream);
  void wake(Station& station);
  void on_roll_call(wire::Entries<uint64_t> channels, Instant now);
  void on_pause(Duration pause);

  // Returns whether it sent data.
  bool run(Instant now) {
    if (!polled_.empty()) watch_logs(now);
    return (runnable_ || !ready_.empty() || timers_.next() <= now) && run_stations(now);
  }

  // The two halves of a station's step, for a publisher that drives the rail and reads the clock in between.
  size_t transmit(Station& station, Instant now) {
    if (egress_.stalled()) [[unlikely]]
      return 0;
    const size_t packets = station.sender.transmit(egress_.outbox(), budget_for(station), now);
    if (packets > 0) egress_.flush(now);
    return packets;
  }
  void tend(Station& station, size_t transmitted, Instant now);

  bool is_runnable() const { return runnable_ && !egress_.stalled(); }
  bool polls_logs() const { return !polled_.empty(); }
  Instant next_wake(Instant now) const;

 private:
  struct Entry {
    uint64_t id = 0;
    Station* station = nullptr;
  };
  using Queue = boost::intrusive::list<Station, boost::intrusive::constant_time_size<false>>;

  static size_t priority_of(const Station& station) {
    return static_cast<size_t>(station.sender.outflow().settings->priority);
  }

  size_t budget_for(const Station& station) {
    return priority_of(station) == top_priority_ ? egress_.outbox().room() : yielding_budget(station);
  }
  size_t yielding_budget(const Station& station);
  void watch_logs(Instant now);
  bool keep_polling(Station& station, Instant now);
  bool run_stations(Instant now);
  void count_priority(const Station& station, int change);

  size_t rail_;
  Transport& transport_;
  Egress& egress_;
  Notes& notes_;
  ReadySet& ready_;
  Duration linger_;

  IdTable<Entry> stations_{limits::kStreams};
  std::vector<Station*> by_slot_;
  std::vector<Station*> polled_;
  TimerQueue<Station> timers_{limits::kStreams};
  bool runnable_ = false;
  std::array<Queue, 3> queues_;  // By priority.
  std::array<int, 3> stations_by_priority_{};
  size_t top_priority_ = 0;
};

}  // namespace fanfare
