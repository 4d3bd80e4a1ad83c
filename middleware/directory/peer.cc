#include "middleware/directory/peer.h"

#include <algorithm>

#include "middleware/directory/schema.h"

namespace fanfare::directory {
namespace {

// On the peer's clock, so that its pauses expire nothing. It spans two lost announcements.
constexpr Duration kItemLifetime = std::chrono::milliseconds{2500};

constexpr size_t kMapNodeBytes = 128;

size_t name_cost(std::string_view name) { return kMapNodeBytes + name.size(); }

}  // namespace

Peer::News Peer::absorb(const Part& part, bool may_grow) {
  News news;
  const Duration uptime = part.header.uptime;
  uptime_ = std::max(uptime_, uptime);
  rails_.resize(part.header.rail_count);

  if (part.node && uptime >= node_uptime_) {
    news.profile_changed = !node_;
    node_uptime_ = uptime;
    node_ = part.node->report;
    profile_.groups = node_->groups;
    profile_.layout_size = part.node->layout_size;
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
    if (const auto known = profile_.patterns.find(pattern); known != profile_.patterns.end()) {
      known->second = std::max(known->second, uptime);
    } else if (may_grow) {
      profile_.patterns.emplace(pattern, uptime);
      bytes_ += name_cost(pattern);
      news.profile_changed = true;
    }
  }
  for (const ChannelItem& item : part.channels) absorb_channel(item, uptime, may_grow, news);
  return news;
}

void Peer::absorb_channel(const ChannelItem& item, Duration uptime, bool may_grow, News& news) {
  const bool is_topic = (item.roles & kPublishes) != 0 && !is_shared(item.name);
  auto known = figures_.find(item.name);
  if (known == figures_.end()) {
    if (!may_grow) {
      if (is_topic) news.topics.push_back(item.name);
      return;
    }
    known = figures_.emplace(item.name, Figures{}).first;
    bytes_ += cost(known->first, known->second);
  }

  const std::string& name = known->first;
  Figures& figures = known->second;
  const bool repeated = item.piece < figures.pieces.size() && uptime <= figures.pieces[item.piece].uptime;
  if (repeated || uptime < figures.uptime) return;

  bytes_ -= cost(name, figures);
  figures.uptime = uptime;
  figures.pieces.resize(may_grow ? item.last_piece + 1 : 1);
  if (item.piece < figures.pieces.size()) figures.pieces[item.piece] = {uptime, std::string{item.encoded}};
  bytes_ += cost(name, figures);

  if (item.piece != 0) return;
  if (is_topic) news.topics.push_back(item.name);
  const ChannelUse use{item.roles, std::string{item.type}};
  if (ChannelUse& held = profile_.channels[name]; held != use) {
    held = use;
    news.profile_changed = true;
  }
}

size_t Peer::cost(const std::string& name, const Figures& figures) {
  size_t bytes = 2 * name_cost(name);
  for (const Piece& piece : figures.pieces) bytes += sizeof piece + piece.encoded.size();
  return bytes;
}

void Peer::expire() {
  const Duration oldest = uptime_ - kItemLifetime;
  std::erase_if(figures_, [&](const auto& channel) {
    if (channel.second.uptime >= oldest) return false;
    bytes_ -= cost(channel.first, channel.second);
    profile_.channels.erase(channel.first);
    return true;
  });
  std::erase_if(profile_.patterns, [&](const auto& pattern) {
    if (pattern.second >= oldest) return false;
    bytes_ -= name_cost(pattern.first);
    return true;
  });
}

bool Peer::misses(uint64_t node, size_t rail) const {
  if (rail >= rails_.size()) return false;
  const std::vector<uint64_t>& unheard = rails_[rail].item.unheard;
  return std::find(unheard.begin(), unheard.end(), node) != unheard.end();
}

std::string Peer::describe() const {
  if (!node_) return "";
  return node_->name + " (" + node_->host + ", pid " + std::to_string(node_->pid) + ")";
}

std::optional<PeerReport> Peer::report() const {
  if (!node_) return std::nullopt;
  PeerReport peer{.report = *node_};
  for (const Rail& rail : rails_) {
    peer.report.rails.push_back(rail.item.report);
    // Only rounds carry rails. A query or a change is later, but refreshes too few counters to date them by.
    peer.uptime = std::max(peer.uptime, rail.uptime);
  }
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
