#include "transport/verbs/slabs.h"

#include "config/effective.h"
#include "transport/verbs/locked_memory.h"
#include "transport/verbs/receive_queue.h"

namespace fanfare::verbs {
namespace {

// The least that takes a whole burst.
constexpr uint32_t kShortestDefaultDepth = 128;
static_assert(receive_capacity_of(kShortestDefaultDepth) >= Transport::kMaxSendBurst);

// As on mlx5, where a receive takes a 16-byte request and two 64-byte completions, and a send 256 bytes and the same.
size_t queue_bytes(const SlabShape& shape) {
  constexpr size_t kOddPages = 32 << 10;
  return size_t{shape.receive_depth} * (16 + 128) + size_t{kSendDepth} * (256 + 128) + kOddPages;
}

size_t count_verbs_rails(const Config& config) {
  const auto is_verbs = [](const RailConfig& rail) { return rail.transport == TransportKind::kVerbs; };
  return std::max<size_t>(std::count_if(config.rails.begin(), config.rails.end(), is_verbs), 1);
}

std::string explain_shortening(const Port& port, const SlabShape& wanted, uint32_t depth) {
  const size_t mebibytes = ((wanted.used_bytes() + queue_bytes(wanted)) >> 20) + 1;
  return port.name() + " keeps " + std::to_string(depth) + " receives posted, not " +
         std::to_string(wanted.receive_depth) + ", to fit the locked-memory limit. To absorb longer bursts, allow " +
         std::to_string(mebibytes) + " MiB for each rail (`ulimit -l`, or LimitMEMLOCK under systemd)";
}

}  // namespace

Slabs::Slabs(const Config& config, const RailConfig& rail)
    : packet_size_(effective_packet_size(rail)),
      receive_depth_(std::max(rail.receive_queue, kMinReceiveDepth)),
      may_shorten_(rail.receive_queue == RailConfig{}.receive_queue),
      rails_(count_verbs_rails(config)) {}

const Slab& Slabs::make_queue_pair(const Port& port, uint32_t qkey, std::optional<QueuePair>& pair) {
  const SlabShape wanted{packet_size_, port.mtu(), std::min(receive_depth_, port.max_queue_depth), true};
  for (SlabShape shape = fit_to_share(wanted);;) {
    const bool is_new = !can_reuse(shape);
    const Slab& slab = is_new ? slabs_.emplace_back(shape, port.numa_node) : slabs_.back();
    try {
      pair.emplace(port, qkey, slab);
    } catch (const OutOfLockedMemory&) {
      const std::optional<SlabShape> smaller = smaller_than(slab.shape());
      if (is_new) slabs_.pop_back();
      if (!smaller) throw;
      shape = *smaller;
      continue;
    }
    if (is_new && shape.receive_depth < wanted.receive_depth) {
      note_ = explain_shortening(port, wanted, shape.receive_depth);
    }
    return slab;
  }
}

void Slabs::report(std::vector<LinkEvent>& events) {
  if (!note_.empty()) events.push_back({LinkEvent::Kind::kNote, std::exchange(note_, {})});
}

SlabShape Slabs::fit_to_share(SlabShape shape) const {
  const size_t share = locked_memory_limit().value_or(SIZE_MAX) / rails_;
  while (may_shorten_ && shape.receive_depth > kShortestDefaultDepth &&
         shape.used_bytes() + queue_bytes(shape) > share) {
    shape.receive_depth /= 2;
  }
  shape.huge_pages = shape.huge_page_bytes() + queue_bytes(shape) <= share;
  return shape;
}

std::optional<SlabShape> Slabs::smaller_than(SlabShape shape) const {
  if (std::exchange(shape.huge_pages, false)) return shape;
  if (!may_shorten_ || shape.receive_depth <= kShortestDefaultDepth) return {};
  shape.receive_depth /= 2;
  return shape;
}

// Only the newest can be reused: the receive queue knows which of its slots are still being read.
bool Slabs::can_reuse(const SlabShape& wanted) const {
  if (slabs_.empty()) return false;
  const SlabShape& newest = slabs_.back().shape();
  return newest.mtu >= wanted.mtu && newest.receive_depth <= wanted.receive_depth &&
         (wanted.huge_pages || !newest.huge_pages);
}

}  // namespace fanfare::verbs
