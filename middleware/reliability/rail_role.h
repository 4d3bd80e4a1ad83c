// Whether one rail carries a stream's data, stands by for another rail, or sends only heartbeats.
#pragma once

#include "middleware/reliability/send_stream.h"

namespace fanfare {

class RailRole {
 public:
  // How far the rails that carry the data have got.
  struct Carried {
    Position boundary = 0;
    Position sent = 0;
  };

  RailRole(SendStream& send_stream, size_t rail) : send_stream_(send_stream), rail_(rail) {}

  SendRole get() const { return role_; }
  bool is_starting() const { return starting_; }

  // A subscriber has said, by a status or a NAK, that it depends on this rail.
  void on_needed(Instant now) { needed_until_ = now + kDependence; }

  // `usable` says whether the transport can send to the group, and `sent` how far this rail has got. A rail that
  // is `leaving` keeps its role while another stands in for it. Returns the previous role.
  SendRole update(bool usable, bool leaving, bool anyone_listens, Position sent, Instant now);

  // For a standby rail. If no rail is carrying, everything up to `head` counts as carried.
  Carried carried(Position head) const;

 private:
  static constexpr Duration kDependence = 1s;  // How long one status or NAK keeps a standby rail carrying.

  bool may_fall_quiet(Position sent) const;
  bool stands_in(Instant now) const;

  SendRole role_ = SendRole::kOff;
  bool starting_ = true;
  SendStream& send_stream_;
  size_t rail_;
  Instant needed_until_ = kLongAgo;
};

}  // namespace fanfare
