#pragma once

#include "middleware/congestion/loss_meter.h"
#include "middleware/reliability/round_trip.h"
#include "transport/transport.h"

namespace fanfare {

// What a rail knows of the path to a stream's publisher. The stream's receivers on that rail share it.
struct Path {
  PeerAddress address;
  bool addressed = false;
  bool gone = false;     // The publisher sent kGone.
  bool dormant = false;  // The publisher has missed heartbeats, but is not given up yet.
  uint32_t number = 0;
  uint32_t credit_packets = 0;  // This stream's share of the receive queue, or its congestion window if that is less.
  uint32_t status_packets = 1;  // A status renews the credit after this many.
  uint32_t repair_packets = 0;  // Those of a congestion window that repairs have taken.
  Instant heard_at;
  Instant read_up_to;  // The rail has read all that arrived before this.
  bool congested = false;
  bool resting = false;    // Neither heartbeats nor statuses flow.
  Duration credit_wait{};  // Before such a status, for a window of less than a packet.
  RoundTrip round_trip;
  LossMeter losses;
};

}  // namespace fanfare
