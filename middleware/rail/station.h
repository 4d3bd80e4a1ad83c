#pragma once

#include <boost/intrusive/list.hpp>
#include <optional>

#include "middleware/rail/timer_queue.h"
#include "middleware/reliability/roster.h"
#include "middleware/reliability/sender.h"

namespace fanfare {

// A published stream's place on one rail. The control thread makes and frees it; in between it is the rail's.
struct Station : Timer, boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
  // How the rail learns that the publisher has appended.
  enum class Watch {
    kParked,     // The publisher nudges it.
    kPolled,     // It reads the log's head at every pass.
    kAnnounced,  // It has asked for nudges, but still reads the head.
    kParking,    // The same, since `news_at`.
  };

  Station(Outflow& outflow, size_t rail) : sender(outflow, rail, counters) {
    if (rail == 0) roster.emplace(outflow, steward_counters);
  }

  Counters counters;
  Counters steward_counters;
  Sender sender;
  std::optional<Roster> roster;
  Watch watch = Watch::kParked;
  Instant news_at;
  Instant look_at = kLongAgo;
};

}  // namespace fanfare
