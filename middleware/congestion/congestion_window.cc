#include "middleware/congestion/congestion_window.h"

namespace fanfare {
namespace {

using namespace std::chrono_literals;

constexpr double kCut = 0.7;
constexpr double kDeepCut = 0.5;  // For a window that is far too large: the first, or one that loses again at once.

constexpr double kSmallWindow = 20;
constexpr double kLargeWindow = 256;  // It fills a deep queue, which TCP could take minutes to win a share of.

// Loss with no queue to show for it is congestion only if it is heavy: this share, and a number of packets more. At 5%
// of random loss that is as good as never.
constexpr double kRandomLoss = 0.08;
constexpr double kLeastExcessLoss = 12;
constexpr double kOverflowingLoss = 0.25;

// Heavy loss twice within this long shows a bottleneck whose queue is too short to measure.
constexpr Duration kBottleneckMemory = 1s;

constexpr Duration kLeastToleratedQueue = 300us;
constexpr Duration kQueueMemory = 1s;
constexpr Duration kMeasurementGap = 1ms;
constexpr Duration kRoundTripPeriod = 30s;  // A longer route becomes the norm after one or two of these.

// With neither a cut nor a queue for this long, the window doubles, even if too few packets came to grow it.
constexpr Duration kCalm = 2s;

// For all of a rail's streams together. With fewer, every loss would wait for a heartbeat.
constexpr double kLeastPackets = 8;

}  // namespace

Duration CongestionWindow::least_round_trip() const {
  return least_ == Duration::max() ? Duration{} : std::min(least_, earlier_least_);
}

Duration CongestionWindow::tolerated_queue() const { return std::max(kLeastToleratedQueue, least_round_trip() / 4); }

bool CongestionWindow::has_queue(Instant now) const {
  return queue_ > tolerated_queue() && now < measured_at_ + kQueueMemory + queue_;
}

void CongestionWindow::on_delay(const DelaySample& sample, Duration jitter, Share share, Instant now) {
  if (now >= period_ends_) {
    period_ends_ = now + kRoundTripPeriod;
    earlier_least_ = std::exchange(least_, sample.round_trip);
  }
  least_ = std::min(least_, sample.round_trip);
  const Duration queue = std::max(sample.in_network - least_round_trip() - jitter, Duration{});
  queue_ = std::min(std::exchange(latest_queue_, queue), queue);
  measured_at_ = now;
  if (recovering_ && now - sample.round_trip >= round_began_ + wait_for_credit()) end_recovery(sample, share, now);
}

// If the path is still full, then what it delivered in one round trip is all that it can hold. That may be a small part
// of the window, as it is when the window was open.
void CongestionWindow::end_recovery(const DelaySample& sample, Share share, Instant now) {
  if (latest_queue_ > tolerated_queue() || round_lost_ > kOverflowingLoss * round_packets_) {
    const double share_of_round = std::chrono::duration<double>{sample.round_trip} / std::max(now - round_began_, 1ns);
    limit_to((round_packets_ - round_lost_) * share_of_round, share);
  }
  recovering_ = false;
  start_round(window_, now);
}

void CongestionWindow::limit_to(double packets, Share share) {
  window_ = std::min(window_, std::max(packets, kLeastPackets / share.streams));
}

bool CongestionWindow::is_in_doubt() const {
  return latest_queue_ > tolerated_queue() || cuts_ > 0 || excess_loss_ > kLeastExcessLoss;
}

bool CongestionWindow::claim_measurement(Instant now) {
  // The answer that ends a recovery may be dropped at the full queue, so it is asked for more often.
  const Duration gap = recovering_ ? round_trip() / 2 : std::max(round_trip(), kMeasurementGap);
  if (!is_in_doubt() || now < claimed_at_ + gap) return false;
  claimed_at_ = now;
  return true;
}

bool CongestionWindow::on_packets(const LossSample& sample, Share share, Instant now) {
  if (has_queue(now)) calm_at_ = now + kCalm;
  for (; window_ < kOpen && now >= calm_at_; calm_at_ += kCalm) {
    window_ = std::min(2 * window_, kOpen);
    cuts_ = 0;
  }

  round_packets_ += sample.packets;
  round_lost_ += std::min(sample.lost, sample.packets);
  const double cut = recovering_ ? 1 : cut_for(sample, share.credit, now);
  if (cut == 1) {
    if (round_packets_ >= round_length_ && now >= round_began_ + round_trip() + wait_for_credit()) grow(now);
    return false;
  }
  const double before = std::min<double>(window_, share.credit);
  window_ = before;
  // Below a packet the window sets a rate, so the queue that drains after a cut does not keep the link busy.
  limit_to(before * (before < 1 ? (1 + cut) / 2 : cut), share);
  start_round(before, now);
  recovering_ = true;
  excess_loss_ = 0;
  clean_rounds_ = 0;
  ++cuts_;
  if (before >= 1) round_trip_at_cut_ = round_trip();
  calm_at_ = now + kCalm;
  return true;
}

// Returns the factor for the window.
double CongestionWindow::cut_for(const LossSample& sample, uint32_t credit, Instant now) {
  const double random_loss = sample.made_good ? 2 * kRandomLoss : kRandomLoss;
  excess_loss_ = std::max(excess_loss_ + sample.lost - random_loss * sample.packets, 0.0);
  if (sample.lost == 0) return 1;
  if (excess_loss_ > kLeastExcessLoss + std::min<double>(window_, credit) / 8) {
    if (std::exchange(heavy_loss_at_, now) > now - kBottleneckMemory) bottleneck_until_ = now + kBottleneckMemory;
    return cuts_ == 0 || clean_rounds_ == 0 ? kDeepCut : kCut;
  }
  if (now < bottleneck_until_) return kCut;
  if (!has_queue(now)) return 1;
  // No deeper than to empty the queue, so that random loss on a full link costs no throughput.
  const std::chrono::duration<double> wanted = least_round_trip() + tolerated_queue();
  return std::max(wanted / round_trip(), window_ > kLargeWindow ? kDeepCut : kCut);
}

void CongestionWindow::start_round(double packets, Instant now) {
  round_packets_ = round_lost_ = 0;
  round_length_ = std::max(packets, 1.0);
  round_began_ = now;
}

// The node's streams gain a packet a round between them, as one TCP flow does. A small window gains less, or many flows
// would overfill a short queue in every round. With no queue on the path, nobody is crowded out by growing faster.
void CongestionWindow::grow(Instant now) {
  if (!std::exchange(recovering_, false) && window_ < kOpen) {
    const double together = std::max(round_packets_, window_);
    const double haste = has_queue(now) ? 1 : 1 + clean_rounds_ / 16.0;
    window_ = std::min(window_ * (1 + std::min(together / kSmallWindow, 1.0) * haste / together), kOpen);
    ++clean_rounds_;
  }
  start_round(window_, now);
}

}  // namespace fanfare
