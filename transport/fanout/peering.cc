#include "transport/fanout/peering.h"

#include <utility>

namespace fanfare::fanout {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRefresh = 1s;
constexpr Duration kOverdue = 1200ms;
constexpr Duration kRetry = 20ms;  // While a change is unacknowledged.
constexpr Duration kOverdueRetry = 100ms;

// The kernel keeps sending to a dead host for three seconds at least. After that its packets would wait for ARP, in a
// socket buffer that the living need.
constexpr Duration kSilence = 3s;
constexpr Duration kForget = 30s;  // Till then a former member is asked each second, so a partition heals at once.

// Addresses that have not echoed their token yet. A flood of forged ones displaces the oldest.
constexpr size_t kMostStrangers = 1024;

// A new node finds the others, so later searches only heal partitions.
constexpr std::array<Duration, 3> kFirstSearchGaps{30ms, 100ms, 500ms};
constexpr Duration kSearchGap = 2s;
constexpr Duration kSearchGapPerAddress = 5ms;
constexpr size_t kProbesAtOnce = 128;
constexpr Duration kProbeBurstGap = 500us;

}  // namespace

uint32_t Peering::set_group(uint32_t index, bool wanted) {
  if (index < kGroupIndices && has_bit(groups_, index) != wanted) {
    groups_[index / 8] ^= 1 << index % 8;
    ++version_;
  }
  return version_;
}

bool Peering::is_acknowledged(uint32_t version) const {
  return std::all_of(peers_.begin(), peers_.end(),
                     [&](const auto& peer) { return !peer.second.slot || peer.second.acknowledged >= version; });
}

PeeringHeader Peering::header_to(uint64_t address, uint8_t flags) const {
  return {.flags = flags, .domain = domain_, .session = session_, .addressee = address};
}

void Peering::send(uint64_t address, Peer& peer, uint8_t flags, Instant now) {
  PeeringPacket packet{header_to(address, flags), groups_};
  packet.header.token = peer.token;
  packet.header.echo = peer.echo;
  packet.header.version = peer.sent_version = version_;
  packet.header.acknowledged = peer.version;
  peer.sent_at = now;
  link_.send(address, packet.bytes());
}

Peering::Peer& Peering::admit(uint64_t address, Times times) {
  if (const auto known = peers_.find(address); known != peers_.end()) return known->second;
  if (peers_.size() >= limits::kPeerNodes + kMostStrangers) {
    const auto rank = [](const auto& peer) { return std::pair{peer.second.slot.has_value(), peer.second.heard_at}; };
    peers_.erase(std::min_element(peers_.begin(), peers_.end(),
                                  [&](const auto& a, const auto& b) { return rank(a) < rank(b); }));
  }
  return peers_.emplace(address, Peer{.token = link_.unguessable(), .heard_at = times.listened}).first->second;
}

void Peering::on_packet(uint64_t from, const PeeringPacket& packet, Times times, std::vector<LinkEvent>& events) {
  const PeeringHeader& header = packet.header;
  if (header.domain != domain_ || header.session == 0 || link_.is_another_rails(header.addressee)) return;
  Peer& peer = admit(from, times);
  if (header.echo != peer.token) {
    // The source may be forged, so it changes nothing, and gets one packet that is no longer than its own.
    PeeringPacket challenge{header_to(from, PeeringHeader::kWantsReply)};
    challenge.header.token = peer.token;
    challenge.header.echo = header.token;
    return link_.send(from, challenge.bytes());
  }
  if ((header.flags & PeeringHeader::kLeaving) != 0) {
    release_slot(peer);
    peers_.erase(from);
    return;
  }
  peer.heard_at = times.listened;
  accept(from, peer, packet, events);
  if ((header.flags & PeeringHeader::kWantsReply) != 0)
    send(from, peer, is_in_step(peer) ? 0 : PeeringHeader::kWantsReply, times.now);
}

void Peering::accept(uint64_t address, Peer& peer, const PeeringPacket& packet, std::vector<LinkEvent>& events) {
  const PeeringHeader& header = packet.header;
  if (std::exchange(peer.session, header.session) != header.session) {
    release_slot(peer);  // Another process has the port now.
    peer.version = 0;
  }
  peer.echo = header.token;
  peer.acknowledged = header.acknowledged;
  const bool changed = header.version > peer.version;
  if (changed) {
    peer.version = header.version;
    peer.groups = packet.groups;
  }
  if (peer.version == 0 || (peer.slot && !changed)) return;
  if (!peer.slot) {
    const size_t free = std::find(slots_taken_.begin(), slots_taken_.end(), false) - slots_taken_.begin();
    if (free == slots_taken_.size()) {
      if (std::exchange(said_full_, true)) return;
      return events.push_back(
          {LinkEvent::Kind::kWarning, "a rail with `peers` serves at most " + std::to_string(limits::kPeerNodes) +
                                          " nodes, and further ones get nothing; split the domain"});
    }
    events.push_back({LinkEvent::Kind::kPeerFound, ""});
    if (found_) found_->insert(address);
    slots_taken_[free] = true;
    peer.slot = free;
  }
  members_.set(*peer.slot, address, peer.groups);
}

void Peering::release_slot(Peer& peer) {
  if (!peer.slot) return;
  members_.set(*peer.slot, 0, {});
  slots_taken_[*std::exchange(peer.slot, {})] = false;
}

Instant Peering::next_send(const Peer& peer, Times times) const {
  const Duration silence = times.listened - peer.heard_at;
  if (silence >= kSilence) return peer.sent_at + kRefresh;
  if (peer.sent_version != version_) return times.now;
  if (silence >= kOverdue) return peer.sent_at + kOverdueRetry;
  return peer.sent_at + (is_in_step(peer) ? kRefresh : kRetry);
}

Instant Peering::run(Times times, std::vector<LinkEvent>& events) {
  Instant due = probe(times.now);
  std::erase_if(
      peers_, [&](const auto& peer) { return !peer.second.slot && times.listened >= peer.second.heard_at + kForget; });
  for (auto& [address, peer] : peers_) {
    if (peer.session == 0) continue;
    const Duration silence = times.listened - peer.heard_at;
    if (silence >= kSilence && peer.slot) {
      release_slot(peer);
      link_.on_silence(address, events);
    }
    if (times.now >= next_send(peer, times))
      send(address, peer, is_in_step(peer) && silence < kOverdue ? 0 : PeeringHeader::kWantsReply, times.now);
    due = std::min(due, next_send(peer, times));
  }
  if (found_ && times.listened >= kSilence) link_.on_searched(*std::exchange(found_, {}), events);
  return due;
}

Instant Peering::probe(Instant now) {
  const std::vector<uint64_t>& candidates = link_.candidates();
  if (std::exchange(candidates_, candidates.size()) < candidates.size()) restart(now);
  if (now < probe_at_) return probe_at_;
  for (size_t sent = 0; sent < kProbesAtOnce && next_candidate_ < candidates.size(); ++sent) {
    const uint64_t address = candidates[next_candidate_++];
    const auto known = peers_.find(address);
    if (known == peers_.end() || known->second.session == 0)
      link_.send(address, PeeringPacket{header_to(address, PeeringHeader::kWantsReply)}.bytes());
  }
  if (next_candidate_ < candidates.size()) return probe_at_ = now + kProbeBurstGap;
  next_candidate_ = 0;
  const Duration usual = std::max<Duration>(kSearchGap, candidates.size() * kSearchGapPerAddress);
  return probe_at_ = now + (searches_ < kFirstSearchGaps.size() ? kFirstSearchGaps[searches_++] : usual);
}

void Peering::restart(Instant now) {
  next_candidate_ = searches_ = 0;
  probe_at_ = now;
}

void Peering::say_goodbye() {
  for (auto& [address, peer] : peers_) {
    if (peer.slot) send(address, peer, PeeringHeader::kLeaving, {});
  }
}

}  // namespace fanfare::fanout
