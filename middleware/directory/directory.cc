#include "middleware/directory/directory.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <stdexcept>
#include <utility>

#include "config/text.h"
#include "middleware/directory/announcer.h"
#include "middleware/directory/decode.h"
#include "middleware/directory/hearing.h"
#include "middleware/directory/mismatch.h"
#include "middleware/directory/peer.h"
#include "middleware/directory/schema.h"

namespace fanfare {
namespace {

using namespace std::chrono_literals;

constexpr Duration kForgetAfter = 5s;
constexpr Duration kSweepInterval = 1s;
constexpr Duration kCompareGap = 10ms;
constexpr Duration kRepeatGap = 1500ms;  // Every other brief round.
constexpr size_t kComparisonsPerRun = 32;

// At this many, a new peer replaces one that has been heard for less than kEstablishedAfter, if there is one.
constexpr size_t kMaxPeers = 4096;
constexpr Duration kEstablishedAfter = 500ms;

// Beyond either, further channels still reach wildcards, but are not compared or shown.
constexpr size_t kMaxBytes = size_t{64} << 20;
constexpr size_t kMaxBytesPerPeer = size_t{8} << 20;

constexpr size_t kMaxMismatchesPerPeer = 64;

// The estimate of a peer's start may move later by this share of the time that passes, which covers its clock's drift.
constexpr int kDriftShare = 1000;

struct PeerState {
  directory::Peer peer;
  directory::Hearing hearing;
  Instant first_heard_at;
  Instant heard_at;
  Instant started_at = kEndOfTime;  // On this node's clock. Every delay makes it look later.
  uint32_t query = 0;               // The latest that was answered.
  Instant repeat_from;              // When the host may next be told of the streams that brief rounds leave out.
  bool gone = false;       // Kept after its farewell, so that a part delayed on another rail cannot bring it back.
  unsigned silent_on = 0;  // A bit for each of our rails.
  std::set<size_t> mismatches_reported;  // Their hashes.
};

}  // namespace

struct Directory::State {
  PeerState* admit(uint64_t id, Instant now);
  void forget(uint64_t id);
  void allow_for_pause(Instant now);
  void report_streams(uint64_t id, Instant started_at, const std::vector<directory::ChannelItem>& channels) const;
  void remember_name(uint64_t id, std::string name);
  void repeat_unchanged(uint64_t id, PeerState& peer_state, Instant now) const;
  void sweep(Instant now);
  void watch_rails(Instant now);
  unsigned silent_rails(const PeerState& peer_state, Instant now) const;
  void compare_with(uint64_t id, PeerState& peer_state, Instant now);
  std::string describe(uint64_t id) const;

  Host& host;
  const uint64_t node;
  directory::Announcer announcer;
  std::vector<uint32_t> silent_peers;  // By rail.
  std::map<uint64_t, PeerState> peers;
  std::set<std::pair<Instant, uint64_t>> newcomers;
  std::map<uint64_t, std::string> names;  // Of nodes that are not peers now.
  std::deque<uint64_t> names_order;
  std::set<uint64_t> to_compare;
  uint64_t compared = 0;  // The peer that was compared last.
  size_t bytes = 0;
  Instant next_sweep;
  Instant next_watch = kEndOfTime;
  Instant earliest_compare;
};

PeerState* Directory::State::admit(uint64_t id, Instant now) {
  if (const auto found = peers.find(id); found != peers.end()) return &found->second;
  if (peers.size() == kMaxPeers) {
    if (newcomers.empty()) return nullptr;
    forget(newcomers.begin()->second);
  }
  PeerState& admitted =
      peers.emplace(id, PeerState{.hearing = directory::Hearing{silent_peers.size()}, .first_heard_at = now})
          .first->second;
  newcomers.emplace(now, id);
  return &admitted;
}

void Directory::State::forget(uint64_t id) {
  const PeerState& peer_state = peers.at(id);
  remember_name(id, peer_state.peer.describe());
  if (peer_state.silent_on != 0) next_watch = Instant::min();
  bytes -= peer_state.peer.bytes();
  newcomers.erase({peer_state.first_heard_at, id});
  to_compare.erase(id);
  const bool said_farewell = peer_state.gone;
  peers.erase(id);
  if (!said_farewell) host.on_peer_gone(id, false);
}

void Directory::State::remember_name(uint64_t id, std::string name) {
  if (name.empty() || !names.emplace(id, std::move(name)).second) return;
  names_order.push_back(id);
  if (names_order.size() <= kMaxPeers) return;
  names.erase(names_order.front());
  names_order.pop_front();
}

// Time during which this process was paused must not count as its peers' silence.
void Directory::State::allow_for_pause(Instant now) {
  if (now < next_sweep + kSweepInterval) return;
  for (auto& [id, peer_state] : peers) peer_state.heard_at = std::min(peer_state.heard_at + (now - next_sweep), now);
}

void Directory::State::report_streams(uint64_t id, Instant started_at,
                                      const std::vector<directory::ChannelItem>& channels) const {
  for (const directory::ChannelItem& channel : channels) {
    for (const StreamReport& stream : channel.streams)
      host.on_stream(id, channel.name, stream, started_at + stream.born);
  }
}

void Directory::State::repeat_unchanged(uint64_t id, PeerState& peer_state, Instant now) const {
  if (now < peer_state.repeat_from || !host.has_subscribers()) return;
  peer_state.repeat_from = now + kRepeatGap;
  peer_state.peer.for_each_unchanged([&](const std::string& channel, const std::vector<StreamReport>& streams) {
    if (!directory::is_shared(channel)) host.on_topic(channel);
    for (const StreamReport& stream : streams) host.on_stream(id, channel, stream, peer_state.started_at + stream.born);
  });
}

void Directory::State::sweep(Instant now) {
  allow_for_pause(now);
  std::vector<uint64_t> silent;
  directory::Announcer::Audience audience{.peers = peers.size()};
  for (auto& [id, peer_state] : peers) {
    if (now - peer_state.heard_at >= kForgetAfter) silent.push_back(id);
    bytes -= peer_state.peer.bytes();
    const bool unsubscribed = peer_state.peer.expire();
    bytes += peer_state.peer.bytes();
    if (unsubscribed) host.on_subscribers(id, "");
    if (peer_state.gone) continue;
    audience.takes_brief_rounds &= (peer_state.peer.capabilities() & wire::kTakesBriefRounds) != 0;
    if (peer_state.peer.is_incomplete()) audience.incomplete.push_back(id);
  }
  for (const uint64_t id : silent) forget(id);
  announcer.set_audience(std::move(audience));
  next_sweep = now + kSweepInterval;
}

unsigned Directory::State::silent_rails(const PeerState& peer_state, Instant now) const {
  unsigned rails = 0;
  for (size_t rail = 0; rail < silent_peers.size() && !peer_state.gone; ++rail) {
    const auto far_end = peer_state.hearing.far_end(rail);
    const bool misses_this_node = far_end && peer_state.peer.misses(node, far_end->rail);
    if (misses_this_node || peer_state.hearing.silent_from(rail) <= now) rails |= 1U << rail;
  }
  return rails;
}

// Each node announces the peers that it cannot hear, so that a peer whose sending is dead learns of it too.
void Directory::State::watch_rails(Instant now) {
  next_watch = kEndOfTime;
  for (auto& [id, peer_state] : peers) peer_state.silent_on = silent_rails(peer_state, now);

  for (size_t rail = 0; rail < silent_peers.size(); ++rail) {
    std::vector<uint64_t> silent;
    std::vector<uint64_t> unheard;
    for (const auto& [id, peer_state] : peers) {
      const Instant silent_from = peer_state.hearing.silent_from(rail);
      if (silent_from > now) next_watch = std::min(next_watch, silent_from);
      if ((peer_state.silent_on & 1U << rail) == 0) continue;
      silent.push_back(id);
      if (silent_from <= now) unheard.push_back(id);
    }
    if ((silent_peers[rail] != 0) == silent.empty()) {
      const std::string& name = announcer.rail_name(rail);
      std::string text = "every peer can be reached on " + name + " again";
      if (!silent.empty()) {
        text = unheard.empty() ? describe(silent.front()) + " hears this node on other rails but not on "
                               : describe(unheard.front()) + " is heard on other rails but not on ";
        text += name + "; check the ports, cables and switches between them";
      }
      host.on_rail_silence(rail, !silent.empty(), text);
      announcer.announce_soon(now);
    }
    silent_peers[rail] = static_cast<uint32_t>(silent.size());
    announcer.set_unheard(rail, std::move(unheard), now);
  }
}

void Directory::State::compare_with(uint64_t id, PeerState& peer_state, Instant now) {
  std::vector<directory::Mismatch> rails;
  for (size_t rail = 0; rail < silent_peers.size(); ++rail) {
    const auto far_end = peer_state.hearing.far_end(rail);
    const uint32_t ours = announcer.packet_size(rail);
    if (!far_end || far_end->packet_size == 0 || far_end->packet_size == ours) continue;
    rails.push_back({"", "packet_size on " + announcer.rail_name(rail), std::to_string(ours),
                     std::to_string(far_end->packet_size)});
  }
  for (const auto& found : directory::compare(announcer.profile(), peer_state.peer.profile(), std::move(rails))) {
    if (peer_state.mismatches_reported.size() == kMaxMismatchesPerPeer) return;
    const std::string values = found.setting + " is " + found.ours + " here but " + found.theirs;
    const size_t hash = std::hash<std::string>{}(found.channel + ' ' + values);
    if (peer_state.mismatches_reported.contains(hash)) continue;
    host.on_mismatch(found.channel, values + " on " + describe(id) + "; give both the same setting");
    peer_state.mismatches_reported.insert(hash);
    announcer.announce_soon(now);  // The peer needs this node's settings to find the mismatch too.
  }
}

std::string Directory::State::describe(uint64_t id) const {
  const std::string name = peers.at(id).peer.describe();
  return name.empty() ? "a peer" : name;
}

Directory::Directory(Host& host, uint64_t node, const std::vector<size_t>& body_limits, Instant now,
                     const std::vector<TopicConfig>& topics)
    : state_(new State{.host = host,
                       .node = node,
                       .announcer = {host, node, body_limits.size(), directory::layout_of(topics), now},
                       .silent_peers = std::vector<uint32_t>(body_limits.size())}) {
  for (const size_t limit : body_limits) {
    if (limit < directory::kMaxPartBytes)
      throw std::invalid_argument{"a rail's packets are below the least legal size"};
  }
  query(now);
}

Directory::~Directory() = default;

void Directory::changed(Instant now) { state_->announcer.changed(now); }
void Directory::query(Instant now) { state_->announcer.query(now); }
void Directory::announce_soon(Instant now) { state_->announcer.announce_soon(now); }
void Directory::farewell(Instant now) { state_->announcer.farewell(now); }
std::string Directory::introduction(size_t rail) const { return state_->announcer.introduction(rail); }

void Directory::review(Instant now) {
  state_->next_watch = now;
  for (const auto& [id, peer_state] : state_->peers) {
    if (!peer_state.gone) state_->to_compare.insert(id);
  }
}

void Directory::add_closed_stream(const std::string& channel, const StreamReport& stream, Instant now) {
  state_->announcer.add_closed_stream(channel, stream, now);
}

bool Directory::on_packet(size_t rail, uint64_t node, Bytes body, Instant now) {
  State& state = *state_;
  if (node == state.node) return true;
  const auto part = directory::decode_part({reinterpret_cast<const char*>(body.data()), body.size()});
  if (!part) return false;
  const directory::PartHeader& header = part->header;

  PeerState* peer_state = state.admit(node, now);
  if (peer_state == nullptr) return true;
  peer_state->started_at =
      std::min(after(peer_state->started_at, (now - peer_state->heard_at) / kDriftShare), now - header.uptime);
  state.report_streams(node, peer_state->started_at, part->closed_streams);
  if (peer_state->gone) {
    state.report_streams(node, peer_state->started_at, part->channels);
    return true;
  }
  peer_state->heard_at = now;
  peer_state->gone = header.farewell;
  if (now - peer_state->first_heard_at >= kEstablishedAfter) state.newcomers.erase({peer_state->first_heard_at, node});
  if (header.query > peer_state->query) {
    peer_state->query = header.query;
    state.announcer.announce_soon(now);
  }

  const bool new_far_end = peer_state->hearing.on_part(rail, header, now);
  const size_t bytes = peer_state->peer.bytes();
  const auto account = [&](const directory::Peer* peer) { state.bytes += peer->bytes() - bytes; };
  const std::unique_ptr<const directory::Peer, decltype(account)> account_at_exit{&peer_state->peer, account};
  const auto news = peer_state->peer.absorb(*part, state.bytes < kMaxBytes && bytes < kMaxBytesPerPeer);
  if (news.profile_changed || new_far_end) state.to_compare.insert(node);

  if (state.silent_rails(*peer_state, now) != peer_state->silent_on) state.next_watch = now;
  for (size_t each = 0; each < state.silent_peers.size(); ++each) {
    const Instant silent_from = peer_state->hearing.silent_from(each);
    if (silent_from > now) state.next_watch = std::min(state.next_watch, silent_from);
  }
  // A peer that is heard again on this rail must leave `unheard`, even while it still lists this node as unheard.
  if ((peer_state->silent_on & 1U << rail) != 0 && !part->rails.empty()) state.next_watch = now;

  for (const std::string_view topic : news.topics) state.host.on_topic(std::string{topic});
  state.report_streams(node, peer_state->started_at, part->channels);
  for (const std::string_view channel : news.resubscribed) state.host.on_subscribers(node, channel);
  if (part->unchanged) state.repeat_unchanged(node, *peer_state, now);
  if (std::count(part->resends.begin(), part->resends.end(), state.node) > 0) state.announcer.make_next_round_whole();
  if (news.wildcards_changed) state.host.on_subscribers(node, "");
  if (peer_state->gone) state.host.on_peer_gone(node, true);
  return true;
}

Instant Directory::run(Instant now) {
  State& state = *state_;
  if (now >= state.next_sweep) state.sweep(now);
  if (now >= state.next_watch) state.watch_rails(now);
  if (state.announcer.compose(now)) {
    for (const auto& [id, peer_state] : state.peers) {
      if (!peer_state.gone) state.to_compare.insert(id);
    }
  }
  if (!state.to_compare.empty() && now >= state.earliest_compare) {
    // Start at a different peer each time, so that busy peers cannot starve those with higher ids.
    auto next = state.to_compare.upper_bound(state.compared);
    for (size_t i = 0; i < kComparisonsPerRun && !state.to_compare.empty(); ++i) {
      if (next == state.to_compare.end()) next = state.to_compare.begin();
      state.compared = *next;
      next = state.to_compare.erase(next);
      state.compare_with(state.compared, state.peers.at(state.compared), now);
    }
    state.earliest_compare = now + kCompareGap;
  }
  return std::min({state.announcer.send(now), state.next_sweep, state.next_watch,
                   state.to_compare.empty() ? kEndOfTime : state.earliest_compare});
}

std::vector<PeerReport> Directory::peers() const {
  std::vector<PeerReport> reports;
  for (const auto& [id, peer_state] : state_->peers) {
    std::optional<PeerReport> peer = peer_state.gone ? std::nullopt : peer_state.peer.report();
    if (!peer) continue;
    peer->report.node = id;
    peer->heard_at = peer_state.heard_at;
    reports.push_back(std::move(*peer));
  }
  return reports;
}

std::vector<std::string> Directory::topics() const {
  std::set<std::string_view> topics;
  for (const auto& [id, peer_state] : state_->peers) {
    if (peer_state.gone) continue;
    for (const auto& [name, use] : peer_state.peer.profile().channels) {
      if ((use.roles & directory::kPublishes) != 0 && !directory::is_shared(name)) topics.insert(name);
    }
  }
  return {topics.begin(), topics.end()};
}

uint32_t Directory::silent_peers(size_t rail) const { return state_->silent_peers[rail]; }

std::optional<uint64_t> Directory::peer_only_on(size_t rail, unsigned others) const {
  for (const auto& [id, peer_state] : state_->peers) {
    unsigned reaching = 0;
    for (size_t each = 0; each < state_->silent_peers.size(); ++each) {
      const auto far_end = peer_state.hearing.far_end(each);
      if (!far_end || (peer_state.silent_on & 1U << each) != 0) continue;
      const bool certain = peer_state.hearing.is_current(each) && peer_state.peer.says_is_up(far_end->rail);
      if (certain || each == rail) reaching |= 1U << each;
    }
    if (!peer_state.gone && (reaching & 1U << rail) != 0 && (reaching & others) == 0) return id;
  }
  return std::nullopt;
}

std::vector<uint64_t> Directory::nodes() const {
  std::vector<uint64_t> ids;
  ids.reserve(state_->peers.size());
  for (const auto& [id, peer_state] : state_->peers) ids.push_back(id);
  return ids;
}

Subscribers Directory::subscribers_of(uint64_t node, std::string_view channel) const {
  const auto found = state_->peers.find(node);
  return found == state_->peers.end() || found->second.gone ? Subscribers{}
                                                            : found->second.peer.subscribers_of(channel);
}

bool Directory::has_wildcards(uint64_t node) const {
  return state_->peers.contains(node) && state_->peers.at(node).peer.has_wildcards();
}

uint64_t Directory::local_scope(uint64_t node) const {
  const auto found = state_->peers.find(node);
  return found == state_->peers.end() ? 0 : found->second.peer.local_scope();
}

uint32_t Directory::capabilities(uint64_t node) const {
  const auto found = state_->peers.find(node);
  return found == state_->peers.end() ? 0 : found->second.peer.capabilities();
}

std::optional<ProcessName> Directory::name_of(uint64_t node) const {
  const auto found = state_->peers.find(node);
  return found == state_->peers.end() ? std::nullopt : found->second.peer.name();
}

std::optional<std::string> Directory::type_of(uint64_t node, std::string_view channel) const {
  const auto found = state_->peers.find(node);
  if (found == state_->peers.end()) return std::nullopt;
  const auto& channels = found->second.peer.profile().channels;
  const auto use = channels.find(channel);
  return use == channels.end() ? std::nullopt : std::optional{use->second.type};
}

std::optional<Instant> Directory::heard_at(uint64_t node) const {
  const auto found = state_->peers.find(node);
  if (found == state_->peers.end() || found->second.gone) return std::nullopt;
  return found->second.heard_at;
}

std::string Directory::describe(uint64_t node) const {
  const auto peer = state_->peers.find(node);
  const std::string name = peer == state_->peers.end() ? "" : peer->second.peer.describe();
  return name.empty() && state_->names.contains(node) ? state_->names.at(node) : name;
}

void Directory::remember_name(uint64_t node, std::string_view description) {
  state_->remember_name(node, printable(description));
}

}  // namespace fanfare
