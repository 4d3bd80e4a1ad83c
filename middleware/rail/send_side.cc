#include "middleware/rail/send_side.h"

#include "middleware/sync/check.h"

namespace fanfare {
namespace {

using Watch = Station::Watch;

// What lower priorities may leave in the device's queue: 10 µs at 25 Gb/s.
constexpr size_t kYieldingBytes = 32 << 10;
constexpr Duration kYieldingRetry = 2us;

// A sender that could not use its last news reads the head only this often, sparing the publisher's cache line.
constexpr Duration kLazyLook = 20us;

// The publisher looks for parked rails without a fence, which would cost it more than the rest of a publish. So a rail
// keeps reading the head for far longer than a store can stay in flight. Its next heartbeat reads it in any case.
constexpr Duration kParkingGrace = 10us;

constexpr size_t kStepsPerPass = 64;

}  // namespace

SendSide::SendSide(size_t rail, Transport& transport, Egress& egress, Notes& notes, ReadySet& ready, Duration linger)
    : rail_(rail), transport_(transport), egress_(egress), notes_(notes), ready_(ready), linger_(linger) {
  by_slot_.reserve(limits::kStreams);
  polled_.reserve(limits::kStreams);
}

void SendSide::add(Station& station) {
  const Outflow& outflow = station.sender.outflow();
  FANFARE_CHECK(stations_.add({outflow.stream, &station}) != nullptr);  // The node publishes no more streams than fit.
  by_slot_.resize(std::max(by_slot_.size(), outflow.slot + 1));
  by_slot_[outflow.slot] = &station;
  count_priority(station, 1);
  wake(station);
}

void SendSide::remove(Station& station, Instant now) {
  if (!egress_.flush(now)) egress_.discard();
  // Twice, in separate packets: without it, subscribers that still have gaps wait seconds to learn their fate.
  for (int i = 0; i < 2; ++i) {
    station.sender.say_goodbye(egress_.outbox(), now);
    egress_.flush(now);
  }
  const Outflow& outflow = station.sender.outflow();
  FANFARE_CHECK(by_slot_[outflow.slot] == &station);
  stations_.erase(outflow.stream);
  by_slot_[outflow.slot] = nullptr;
  std::erase(polled_, &station);
  timers_.cancel(station);
  station.unlink();
  count_priority(station, -1);
}

void SendSide::count_priority(const Station& station, int change) {
  stations_by_priority_[priority_of(station)] += change;
  for (size_t priority = 0; priority < stations_by_priority_.size(); ++priority) {
    if (stations_by_priority_[priority] > 0) top_priority_ = priority;
  }
}

Station* SendSide::find(uint64_t stream) {
  const Entry* entry = stations_.find(stream);
  return entry != nullptr ? entry->station : nullptr;
}

void SendSide::wake(Station& station) {
  if (!station.is_linked()) queues_[priority_of(station)].push_back(station);
  runnable_ = true;
}

void SendSide::on_roll_call(wire::Entries<uint64_t> channels, Instant now) {
  for (const Entry& entry : stations_) {
    const uint64_t channel = entry.station->sender.outflow().channel;
    size_t first = 0;
    for (size_t count = channels.size(); count > 1; count -= count / 2) {
      if (channels[first + count / 2] <= channel) first += count / 2;
    }
    if (channels[first] != channel) continue;
    entry.station->sender.on_roll_call(now);
    wake(*entry.station);
  }
}

void SendSide::on_pause(Duration pause) {
  for (const Entry& entry : stations_) {
    entry.station->sender.on_pause(pause);
    if (entry.station->roster) entry.station->roster->on_pause(pause);
  }
}

void SendSide::watch_logs(Instant now) {
  for (size_t i = 0; i < polled_.size();) {
    if (keep_polling(*polled_[i], now)) {
      ++i;
    } else {
      polled_[i]->watch = Watch::kParked;
      polled_[i] = polled_.back();
      polled_.pop_back();
    }
  }
}

bool SendSide::keep_polling(Station& station, Instant now) {
  if (now < station.look_at) return true;
  if (!station.sender.wants_news()) return false;
  if (station.sender.has_news()) {
    wake(station);
    station.watch = Watch::kPolled;
    station.news_at = now;
  } else if (station.watch == Watch::kPolled) {
    if (now - station.news_at < linger_) return true;
    station.sender.outflow().parked.fetch_or(uint64_t{1} << rail_);
    station.watch = Watch::kAnnounced;
  } else if (station.watch == Watch::kAnnounced) {
    station.watch = Watch::kParking;  // The grace counts from a time read after the announcement.
    station.news_at = now;
  } else if (now - station.news_at >= kParkingGrace) {
    return false;
  }
  return true;
}

bool SendSide::run_stations(Instant now) {
  if (!ready_.empty()) {
    ready_.take([&](size_t slot) {
      if (slot < by_slot_.size() && by_slot_[slot] != nullptr) wake(*by_slot_[slot]);
    });
  }
  while (Station* station = timers_.pop(now)) wake(*station);

  // One burst of data ends the pass, so that news of a higher priority is seen before the next.
  size_t steps = 0;
  size_t packets = 0;
  for (size_t priority = queues_.size(); priority-- > 0 && packets == 0;) {
    Queue& queue = queues_[priority];
    for (; !queue.empty() && packets == 0 && steps < kStepsPerPass && !egress_.stalled(); ++steps) {
      Station& station = queue.front();
      queue.pop_front();
      egress_.make_room(now);
      packets = transmit(station, now);
      tend(station, packets, now);
    }
  }
  runnable_ = std::any_of(queues_.begin(), queues_.end(), [](const Queue& queue) { return !queue.empty(); });
  return packets > 0;
}

size_t SendSide::yielding_budget(const Station& station) {
  if (!station.sender.has_news() && !station.sender.has_work()) return 0;
  const size_t free_bytes = kYieldingBytes - std::min(kYieldingBytes, transport_.backlog());
  return std::min(egress_.outbox().room(), free_bytes / egress_.outbox().data_bytes_per_packet());
}

void SendSide::tend(Station& station, size_t transmitted, Instant now) {
  if (egress_.stalled()) return wake(station);
  Sender& sender = station.sender;
  Outflow& outflow = sender.outflow();
  sender.share_progress();
  Instant due = station.roster ? station.roster->tend(notes_, now) : kEndOfTime;
  due = std::min(due, sender.tend(egress_.outbox(), !egress_.stuck() && transport_.can_send(outflow.group), now));
  if (due <= now && transmitted > 0) {
    wake(station);
  } else {
    timers_.wake_by(station, std::max(due, now + (priority_of(station) == top_priority_ ? 0us : kYieldingRetry)));
  }

  station.look_at =
      transmitted == 0 && (sender.has_backlog() || sender.role() != Role::kCarrying) ? now + kLazyLook : kLongAgo;
  if (transmitted > 0) station.news_at = now;
  if (station.watch == Watch::kPolled || !sender.wants_news()) return;
  if ((outflow.parked.load(std::memory_order_relaxed) >> rail_ & 1) != 0) return;
  if (station.watch == Watch::kParked) polled_.push_back(&station);
  station.watch = Watch::kPolled;
  station.news_at = now;
}

Instant SendSide::next_wake(Instant now) const {
  if (runnable_ || !ready_.empty()) return now;
  Instant wake = timers_.next();
  for (const Station* station : polled_) {
    const Duration wait = station->watch == Watch::kPolled ? linger_ : kParkingGrace;
    wake = std::min(wake, station->look_at > now ? station->look_at : station->news_at + wait);
  }
  return wake;
}

}  // namespace fanfare
