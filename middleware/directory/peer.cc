#include "middleware/directory/peer.h"

#include <algorithm>

#include "config/pattern.h"
#include "middleware/directory/schema.h"

namespace fanfare::directory {
namespace {

// Measured on the peer's clock, so that its pauses expire nothing. It spans two lost announcements.
constexpr Duration kItemLifetime = std::chrono::milliseconds{2500};

constexpr size_t kMapNodeBytes = 128;

constexpr size_t kProblemBytes = kMapNodeBytes + 4 * kMaxPartBytes;  // An escaped byte takes four.

size_t name_cost(std::string_view name) { return kMapNodeBytes + name.size(); }
size_t wildcard_cost(const WildcardReport& wildcard) { return name_cost(wildcard.pattern) + wildcard.entry.size(); }

}  // namespace

Peer::News Peer::absorb(const Part& part, bool may_grow) {
  News news;
  const Duration uptime = part.header.uptime;
  uptime_ = std::max(uptime_, uptime);
  rails_.resize(part.header.rail_count);

  if (part.node && uptime >= node_uptime_) {
    news.profile_changed = news.wildcards_changed = !node_;
    // Subscribers announced before the node's capabilities were known count only from now, so report them again.
    if (!node_) {
      for (const auto& [name, use] : profile_.channels) news.resubscribed.push_back(name);
    }
    node_uptime_ = uptime;
    node_ = part.node->report;
    profile_.groups = node_->groups;
    profile_.layout_size = part.node->layout_size;
  }
  if (part.unchanged && uptime > unchanged_at_) {
    unchanged_ = *part.unchanged;
    unchanged_at_ = uptime;
  }
  for (const RailItem& item : part.rails) {
    if (item.index < rails_.size() && uptime >= rails_[item.index].uptime) rails_[item.index] = {uptime, item};
  }
  for (const EntryItem& item : part.entries) {
    if (!may_grow || !profile_.layout.emplace(item.pattern, item.channels).second) continue;
    bytes_ += name_cost(item.pattern);
    news.profile_changed = true;
  }
  for (const std::string_view pattern : part.patterns) {
    if (const auto found = profile_.patterns.find(pattern); found != profile_.patterns.end()) {
      found->second = std::max(found->second, uptime);
    } else if (may_grow) {
      profile_.patterns.emplace(pattern, uptime);
      bytes_ += name_cost(pattern);
      news.profile_changed = true;
    }
  }
  for (const ChannelItem& item : part.channels) absorb_channel(item, uptime, may_grow, news);
  for (const WildcardItem& item : part.wildcards) absorb_wildcard(item, uptime, may_grow, news);
  for (const std::string_view channel : part.unsubscribed) absorb_unsubscribed(channel, uptime, news);
  for (const ProblemReport& problem : part.problems) absorb_problem(problem, uptime, may_grow);
  return news;
}

void Peer::absorb_problem(const ProblemReport& problem, Duration uptime, bool may_grow) {
  const auto key = [](const ProblemReport& one) { return std::tie(one.kind, one.detail, one.peer, one.rail); };
  const auto held = std::find_if(problems_.begin(), problems_.end(),
                                 [&](const Problem& other) { return key(other.report) == key(problem); });
  if (held != problems_.end()) {
    if (uptime > held->uptime) *held = {uptime, problem};
  } else if (may_grow && problems_.size() < kMaxProblems) {
    problems_.push_back({uptime, problem});
    bytes_ += kProblemBytes;
  }
}

void Peer::absorb_wildcard(const WildcardItem& item, Duration uptime, bool may_grow, News& news) {
  auto found = wildcards_.find(item.report);
  if (found == wildcards_.end()) {
    if (!may_grow) return;
    found = wildcards_.emplace(item.report, Wildcard{.withdrawn = true}).first;
    bytes_ += wildcard_cost(item.report);
  }
  if (uptime < found->second.uptime) return;
  news.wildcards_changed |= found->second.withdrawn != item.withdrawn;
  found->second = {uptime, item.withdrawn};
}

void Peer::absorb_unsubscribed(std::string_view channel, Duration uptime, News& news) {
  const auto figures = figures_.find(channel);
  const auto use = profile_.channels.find(channel);
  if (figures == figures_.end() || use == profile_.channels.end() || uptime < figures->second.uptime) return;
  figures->second.uptime = uptime;
  if (std::exchange(use->second.subscribers, 0) != 0) news.resubscribed.push_back(channel);
}

Subscribers Peer::subscribers_of(std::string_view channel) const {
  Subscribers subscribers;
  if (!node_ || (node_->capabilities & wire::kAnnouncesSubscribers) == 0) return subscribers;
  if (const auto use = profile_.channels.find(channel); use != profile_.channels.end()) {
    subscribers.count = std::min<size_t>(use->second.subscribers, limits::kSubscribersPerStream);
  }
  if (is_shared(channel)) return subscribers;
  for (const auto& [wildcard, state] : wildcards_) {
    if (state.withdrawn || !matches(wildcard.pattern, channel) || !matches(wildcard.entry, channel)) continue;
    subscribers.ids.insert(wildcard.subscriber);
  }
  return subscribers;
}

void Peer::absorb_channel(const ChannelItem& item, Duration uptime, bool may_grow, News& news) {
  const bool is_topic = (item.roles & kPublishes) != 0 && !is_shared(item.name);
  auto found = figures_.find(item.name);
  if (found == figures_.end()) {
    if (!may_grow) {
      if (is_topic) news.topics.push_back(item.name);
      return;
    }
    found = figures_.emplace(item.name, Figures{}).first;
    bytes_ += cost(found->first, found->second);
  }

  const std::string& name = found->first;
  Figures& figures = found->second;
  const bool repeated = item.piece < figures.pieces.size() && uptime <= figures.pieces[item.piece].uptime;
  if (repeated || uptime < figures.uptime) return;

  const size_t old_cost = cost(name, figures);
  Piece piece{uptime, std::string{item.encoded}, item.streams};
  figures.pieces.resize(may_grow ? item.last_piece + 1 : 1);
  if (item.piece < figures.pieces.size()) figures.pieces[item.piece] = std::move(piece);
  figures.uptime = uptime;
  bytes_ += cost(name, figures) - old_cost;

  if (item.piece != 0) return;
  if (is_topic) news.topics.push_back(item.name);
  ChannelUse& held = profile_.channels[name];
  news.profile_changed |= held.roles != item.roles || held.type != item.type;
  if (held.subscribers != item.subscribers) news.resubscribed.push_back(item.name);
  held = {item.roles, std::string{item.type}, item.subscribers};
}

size_t Peer::cost(const std::string& name, const Figures& figures) {
  size_t bytes = 2 * name_cost(name);
  for (const Piece& piece : figures.pieces)
    bytes += sizeof piece + piece.encoded.size() + piece.streams.size() * sizeof(StreamReport);
  return bytes;
}

bool Peer::expire() {
  const Duration oldest = uptime_ - kItemLifetime;
  bool unsubscribed = false;
  size_t unchanged = 0;
  std::erase_if(wildcards_, [&](const auto& wildcard) {
    unchanged += !wildcard.second.withdrawn && is_unchanged(wildcard.second.uptime) ? 1 : 0;
    if (renewed_at(wildcard.second.uptime) >= oldest) return false;
    bytes_ -= wildcard_cost(wildcard.first);
    unsubscribed |= !wildcard.second.withdrawn;
    return true;
  });
  std::erase_if(figures_, [&](const auto& channel) {
    const std::vector<Piece>& pieces = channel.second.pieces;
    unchanged += !pieces.empty() && is_unchanged(pieces.front().uptime) ? 1 : 0;
    if (renewed_at(channel.second.uptime) >= oldest) return false;
    bytes_ -= cost(channel.first, channel.second);
    if (const auto use = profile_.channels.extract(channel.first)) unsubscribed |= use.mapped().subscribers != 0;
    return true;
  });
  std::erase_if(profile_.patterns, [&](const auto& pattern) {
    unchanged += is_unchanged(pattern.second) ? 1 : 0;
    if (renewed_at(pattern.second) >= oldest) return false;
    bytes_ -= name_cost(pattern.first);
    return true;
  });
  bytes_ -= kProblemBytes * std::erase_if(problems_, [&](const Problem& problem) { return problem.uptime < oldest; });
  const bool is_brief = unchanged_at_ != Duration{} && unchanged_at_ >= node_uptime_;
  incomplete_ = is_brief && (unchanged != unchanged_.items || profile_.layout.size() < profile_.layout_size);
  return unsubscribed;
}

bool Peer::misses(uint64_t node, size_t rail) const {
  if (rail >= rails_.size()) return false;
  const std::vector<uint64_t>& unheard = rails_[rail].item.unheard;
  return std::find(unheard.begin(), unheard.end(), node) != unheard.end();
}

std::string Peer::describe() const { return node_ ? node_->describe() : ""; }

std::optional<PeerReport> Peer::report() const {
  if (!node_) return std::nullopt;
  PeerReport peer{.report = *node_};
  for (const Rail& rail : rails_) {
    peer.report.rails.push_back(rail.item.report);
    // Only rounds carry rails. A query or a change is later, but refreshes too few counters to date them by.
    peer.uptime = std::max(peer.uptime, rail.uptime);
  }
  for (const Problem& problem : problems_) peer.report.problems.push_back(problem.report);
  for (const auto& pattern : profile_.patterns) peer.report.patterns.push_back(pattern.first);
  for (const auto& [name, figures] : figures_) {
    ChannelReport& channel = peer.report.channels.emplace_back();
    channel.name = name;
    if (is_shared(name)) channel.entry = scope_of(name);
    channel.rail_counters.resize(rails_.size());
    for (const Piece& piece : figures.pieces) decode_channel(piece.encoded, channel);
  }
  return peer;
}

}  // namespace fanfare::directory
