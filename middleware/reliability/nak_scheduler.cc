#include "middleware/reliability/nak_scheduler.h"

namespace fanfare {
namespace {

// At heavy loss most attempts fail, in one direction or the other, although the round trip is as short as ever.
// So the wait doubles only with every fourth.
constexpr Duration backed_off(Duration wait) { return wait * 19 / 16; }

constexpr Duration kLongestRetry = 100ms;

// A retry may only mean that the NAK was lost or the publisher paused. But if a gap of this many packets is asked for a
// third time while other repairs arrive, a queue on the way is dropping the end of each burst.
constexpr uint64_t kBulkRepair = 8;

// Collects ranges and sends them as NAKs.
class NakWriter {
 public:
  NakWriter(const Path& path, uint64_t stream, Outbox& outbox, Instant now)
      : to_(path.address),
        outbox_(outbox),
        limit_(std::min(body_.ranges.size(), (outbox.body_bytes_per_packet() - sizeof(wire::Nak)) / sizeof(Range))) {
    body_.nak = {.stream = stream, .number = path.number, .timestamp = RoundTrip::timestamp(now)};
  }

  bool has_room() const { return outbox_.room() > 1; }

  void add(Range range) {
    if (count_ > 0 && body_.ranges[count_ - 1].end == range.begin) {
      body_.ranges[count_ - 1].end = range.end;
      return;
    }
    if (count_ == limit_) flush();
    body_.ranges[count_++] = range;
  }

  // Returns how many packets it has sent in all.
  uint32_t flush() {
    if (count_ == 0) return packets_;
    const Bytes body = std::as_bytes(std::span{&body_, 1});
    outbox_.add_control(Destination::of(to_), wire::Type::kNak, body.first(sizeof(wire::Nak) + count_ * sizeof(Range)));
    count_ = 0;
    return ++packets_;
  }

 private:
  struct {
    wire::Nak nak;
    std::array<Range, 60> ranges;
  } body_;
  const PeerAddress& to_;
  Outbox& outbox_;
  size_t limit_;
  size_t count_ = 0;
  uint32_t packets_ = 0;
};

}  // namespace

void NakScheduler::on_repair(wire::DataPacket repair, Instant now) {
  state_.counters.add(Counter::kRepairsReceived);
  last_repair_end_ = repair.range().end;
  last_repair_at_ = now;
  if (!repair.has(wire::DataHeader::kUnicast)) return;
  answered_nak_at_ = std::max(answered_nak_at_, now - RoundTrip::since(repair.number(), now) - RoundTrip::kPrecision);
}

// Repairs come in order. So a gap's is lost once a later NAK has had one, and is not late while earlier ones arrive.
Instant NakScheduler::retry_at(const Gap& gap, const Path& path) const {
  const Duration patience = path.round_trip.patience();
  if (gap.asked_at + path.losses.reorder_window() < answered_nak_at_) return gap.asked_at + patience;
  const bool queued = gap.range.begin >= last_repair_end_;
  return std::max(gap.asked_at, queued ? last_repair_at_ : kLongAgo) + std::max(gap.backoff, patience);
}

// One that was asked for long ago, and has since had to wait its turn, was lost under another window.
void NakScheduler::count_lost_repairs(const Gap& gap, const Path& path, uint64_t packet_bytes, Instant now) {
  const bool others_came = last_repair_at_ > gap.asked_at;
  const bool recent = now < gap.asked_at + 4 * std::max(gap.backoff, path.round_trip.patience());
  if (gap.asks > 1 && others_came && recent && gap.range.size() >= kBulkRepair * packet_bytes)
    lost_repairs_ += static_cast<uint32_t>(std::min<uint64_t>(gap.range.size() / packet_bytes, path.credit_packets));
}

// Asks for no more than the receive queue holds, and never for what the window has no room for.
Instant NakScheduler::ask_for_repairs(const Path& path, Outbox& outbox, Instant now) {
  RailWindow& rail_window = state_.rail_window;
  if (!path.addressed) return kEndOfTime;
  Gaps& gaps = state_.assembler.gaps();
  const Position limit = state_.assembler.refresh_limit();
  const uint64_t packet_bytes = outbox.data_bytes_per_packet();
  const Duration patience = path.round_trip.patience();
  NakWriter naks{path, state_.recv_stream.stream, outbox, now};
  uint64_t packets = path.credit_packets;
  Instant due = kEndOfTime;

  for (size_t i = 0; i < gaps.size() && gaps[i].range.begin < limit && packets > 0; ++i) {
    if (gaps[i].range.end <= state_.oldest.position) continue;
    Instant ask_at = now;
    if (gaps[i].asks > 0) {
      ask_at = retry_at(gaps[i], path);
    } else if (const Instant overdue_at = gaps[i].noticed_at + path.losses.reorder_window(); now < overdue_at) {
      due = std::min(due, overdue_at);
      break;
    } else if (!state_.choice.may_nak(gaps[i], now)) {
      if (state_.several_rails && rail_window.carried_at.get() != kLongAgo)
        due = std::min(due, now + timing::kShortest);
      break;
    } else if (packets < path.credit_packets / 4 && gaps[i].range.size() > packets * packet_bytes) {
      break;  // A long gap is asked for in a few large parts, not one for each repair that arrives.
    }

    if (ask_at <= now) {
      if (!naks.has_room()) {
        due = now;
        break;
      }
      Range range{gaps[i].range.begin,
                  std::min({gaps[i].range.end, limit, gaps[i].range.begin + packets * packet_bytes})};
      if (gaps[i].asks > 0) {
        state_.counters.add(Counter::kNakRetries);
        count_lost_repairs(gaps[i], path, packet_bytes, now);
      }
      if (range.end < gaps[i].range.end && gaps.split(i, range.end)) {
        gaps[i + 1].asks = 0;  // The rest is not on its way, whatever was asked for before.
        gaps[i + 1].backoff = {};
      }
      gaps[i].asked_at = now;
      if (gaps[i].asks++ > 0)
        gaps[i].backoff = std::min(backed_off(std::max(gaps[i].backoff, patience)), kLongestRetry + 2 * patience);
      naks.add(range);
      ask_at = now + patience;
    }
    due = std::min(due, ask_at);
    packets -= std::min(packets, (gaps[i].range.size() + packet_bytes - 1) / packet_bytes);
  }
  outstanding_ = path.credit_packets - static_cast<uint32_t>(packets);
  if (const uint32_t sent = naks.flush(); sent > 0) {
    state_.counters.add(Counter::kNaksSent, sent);
    rail_window.naks.set(rail_window.naks.get() + sent);
  }
  return due;
}

}  // namespace fanfare
