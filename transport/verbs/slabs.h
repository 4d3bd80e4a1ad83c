// Sizes a rail's packet buffers to the memory that it may lock. Control side.
#pragma once

#include <deque>
#include <optional>

#include "transport/verbs/queue_pair.h"

namespace fanfare::verbs {

// While `receive_queue` has its default, it is halved until the rail fits its equal share of the locked-memory limit,
// and further if other nodes of the process have taken that. Any other value is used as it is.
//
// Slabs are kept for good, since the data side may still be reading a datagram in one.
class Slabs {
 public:
  Slabs(const Config& config, const RailConfig& rail);

  // Makes `pair` on the slab that it returns. Throws Error.
  const Slab& make_queue_pair(const Port& port, uint32_t qkey, std::optional<QueuePair>& pair);

  // Says, once, that the receive queue has been shortened.
  void report(std::vector<LinkEvent>& events);

 private:
  SlabShape fit_to_share(SlabShape shape) const;
  std::optional<SlabShape> smaller_than(SlabShape shape) const;
  bool can_reuse(const SlabShape& wanted) const;

  uint32_t packet_size_;
  uint32_t receive_depth_;
  bool may_shorten_;
  size_t rails_;
  std::deque<Slab> slabs_;
  std::string note_;
};

}  // namespace fanfare::verbs
