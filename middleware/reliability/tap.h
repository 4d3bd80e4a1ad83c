#pragma once

#include <boost/intrusive/list.hpp>

#include "middleware/reliability/receiver.h"

namespace fanfare {

// A receiver's place in its source. The control thread owns it, and frees it once the rail has set `released`.
struct Tap : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
  Tap(Inflow& inflow, size_t rail) : receiver(inflow, rail, counters) {}

  Counters counters;
  Receiver receiver;
  Instant leave_by = kEndOfTime;
  bool report_due = false;  // Its status or LEAVE has yet to find room in the outbox.
  Shared<bool> released;
};

using Taps = boost::intrusive::list<Tap, boost::intrusive::constant_time_size<false>>;

}  // namespace fanfare
