// What the scripted simulations share. Unless a test says otherwise, links run at 25 Gb/s and a packet takes 10 µs.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>

#include "tests/support/sim/world.h"

namespace fanfare::sim {

// Sanitizers and emulation are some ten times slower.
#if defined(NDEBUG) && defined(__x86_64__)
inline constexpr bool kFullScale = true;
#else
inline constexpr bool kFullScale = false;
#endif

inline constexpr Duration kRoundTrip = 20us;
inline constexpr size_t kFillsPacket = 1400;  // A payload that shares its packet with no other.

using State = Account::State;

inline int64_t microseconds(Duration duration) { return duration / 1us; }

// In microseconds.
inline int64_t latency(const Account& account, double quantile = 1) {
  std::vector<Duration> sorted = account.latencies;
  std::sort(sorted.begin(), sorted.end());
  return microseconds(sorted.at(static_cast<size_t>(quantile * static_cast<double>(sorted.size() - 1))));
}

inline bool has_logged(const Process& process, std::string_view words) {
  return std::ranges::any_of(process.log(), [&](const std::string& line) { return line.find(words) != line.npos; });
}

// For the figures in docs/.
template <typename T>
void report(const std::string& what, const T& figure) {
  std::cout << "simulated: " << what << ": " << figure << '\n';
}

class Simulation : public testing::Test {
 protected:
  // One publisher and some subscribers, each in a process of its own, past the stream's start.
  void connect(const Config& config, size_t subscribers = 1, const Machine& machine = {}) {
    for (size_t i = 0; i < subscribers; ++i) world.subscribe(world.start(config, machine), "t");
    world.publish(world.start(config, machine), "t");
    world.run_for(300ms);
    ASSERT_EQ(producer().subscriber_count(), subscribers);
  }

  Producer& producer(size_t index = 0) { return world.producers().at(index); }
  Consumer& consumer(size_t index = 0) { return world.consumers().at(index); }
  Process& sender() { return producer().process(); }
  Process& receiver(size_t index = 0) { return consumer(index).process(); }
  const Account& account(size_t index = 0) { return consumer(index).of(producer()); }

  // Until every live publisher has sent its load, and every live subscriber has accounted for all of it.
  [[nodiscard]] bool settles(Duration timeout = 2s) {
    const auto is_done = [this](const Producer& one) {
      const auto has_all = [&](Consumer& other) {
        return !other.is_open() || !other.wants(one) || other.has_caught_up(one);
      };
      return !one.is_open() ||
             (one.has_sent_all() && std::all_of(world.consumers().begin(), world.consumers().end(), has_all));
    };
    for (const Instant deadline = world.now() + timeout; world.now() < deadline; world.run_for(100us)) {
      if (std::all_of(world.producers().begin(), world.producers().end(), is_done)) return true;
    }
    return false;
  }

  DrainResult close(Duration timeout = 10s) {
    producer().close(timeout);
    EXPECT_TRUE(world.run_until([this] { return !producer().is_open(); }, timeout + 1ms));
    return producer().result().value();
  }

  // Drops the packets of new data to `port` whose index, counted from now, is chosen.
  void drop_data(const Port& port, const std::function<bool(uint64_t)>& chosen) {
    world.network().drops = [&port, chosen, index = uint64_t{0}](const Packet& packet, const Port& to) mutable {
      return &to == &port && packet.is_new_data() && chosen(index++);
    };
  }

  World world;
};

}  // namespace fanfare::sim
