// Decides how each NAKed range is repaired: by unicast for one node, by multicast once a second wants it, and not at
// all if a repair is already on its way. Repairs have a budget for each node and in total.
#pragma once

#include <optional>
#include <vector>

#include "middleware/reliability/flow_control.h"
#include "middleware/reliability/outbox.h"

namespace fanfare {

class RetransmitQueue {
 public:
  struct Packet {
    Range range;
    const PeerAddress* peer = nullptr;  // Null for multicast. Valid until the next call.
    uint32_t echo = 0;
  };

  // What can still be repaired: a copied record, if any, and the log from `oldest` on.
  struct Offered {
    Range copy;
    Position oldest = 0;
  };

  // `budget` is in bytes a second. One node may use half of it.
  RetransmitQueue(uint64_t budget, Counters& counters);

  // `credit` is null for a node that has sent no status. All such nodes share one small allowance.
  void request(const Remote& from, ReceiverCredit* credit, const wire::Nak& nak, Range range, bool may_multicast,
               Instant now);

  static constexpr size_t heap_bytes() { return kCapacity * sizeof(Repair); }

  bool pending() const { return pending_ > 0; }

  // The next packet, of at most `bytes`. If it goes by multicast it must carry `number`.
  std::optional<Packet> next(size_t bytes, const Offered& offered, uint32_t number, Instant now);

  Instant due() const;
  void clear();

 private:
  static constexpr size_t kCapacity = 512;

  // Kept after it is sent, to recognise later NAKs for the same range.
  struct Repair {
    Range range;
    Position next = 0;  // The first byte not sent yet.
    Instant at;         // When the repair may be sent, and afterwards when it was sent.
    Remote to;
    uint32_t echo = 0;
    uint32_t number = 0;      // Of its last packet if it is multicast, and otherwise of the next to the group.
    uint32_t asked_with = 0;  // The NAK's `number`.
    bool multicast = false;

    bool sent() const { return next >= range.end; }
  };

  const Repair* latest_at(Range& range, uint64_t node, Instant fresh_since) const;
  static bool is_queued_on_the_way(const Repair& repair, const wire::Nak& nak, Instant now);
  bool add(Repair repair, ReceiverCredit* credit, Instant now);

  uint64_t budget_;
  Counters& counters_;
  std::vector<Repair> repairs_;
  size_t first_unsent_ = 0;
  size_t pending_ = 0;
  Instant free_at_ = kLongAgo;
  Instant strangers_free_at_ = kLongAgo;
};

}  // namespace fanfare
