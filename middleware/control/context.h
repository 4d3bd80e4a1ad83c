#pragma once

#include <unistd.h>

#include <random>

#include "middleware/control/budget.h"
#include "middleware/control/channels.h"
#include "middleware/control/herald.h"

namespace fanfare {

// What the parts of a node's control side share. All of it is under the node's lock, but for the rails' own ends.
struct Context {
  // Throws Error.
  Context(const Config& settings, const TransportFactory& open, Environment world);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // Random, and never 0.
  uint64_t new_id() { return std::max<uint64_t>(random(), 1); }

  const Config config;
  const Environment environment;
  const TableSizes& tables = environment.tables;
  const TopicMap topics;
  std::mt19937_64 random;
  const Identity identity;
  Sleeper sleeper;
  Counters counters;
  Herald herald{counters};
  Budget memory;
  Rails rails;
  Channels channels{rails};
  std::unique_ptr<Rendezvous> rendezvous;  // With shared memory.
  bool profile_changed = false;            // The directory should announce it.
};

}  // namespace fanfare
