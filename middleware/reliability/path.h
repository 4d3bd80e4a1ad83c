#pragma once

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
  uint32_t credit_packets = 0;  // This stream's share of the receive queue, in packets.
  RoundTrip round_trip;
  Instant heard_at;
};

}  // namespace fanfare
