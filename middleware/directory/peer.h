// What is known of another node, pieced together from whichever parts of its announcements arrive, in any order.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "middleware/directory/decode.h"
#include "middleware/directory/directory.h"
#include "middleware/directory/profile.h"

namespace fanfare::directory {

class Peer {
 public:
  struct News {
    bool profile_changed = false;
    std::vector<std::string_view> topics;        // Published on channels of their own. The views are the part's.
    std::vector<std::string_view> resubscribed;  // Channels whose count of subscribers has changed.
    bool wildcards_changed = false;
  };

  // Without `may_grow`, only the items that are held already are refreshed.
  News absorb(const Part& part, bool may_grow);

  // Forgets what the peer's recent announcements have left out. Returns whether that includes a subscription.
  bool expire();

  // As of the last `expire`: whether the peer's brief rounds leave out something that is not held here.
  bool is_incomplete() const { return incomplete_; }

  // Calls `visit(name, streams)` for each channel with streams that the latest brief round has left out.
  template <typename Visit>
  void for_each_unchanged(Visit&& visit) const {
    for (const auto& [name, figures] : figures_) {
      if (figures.uptime >= unchanged_at_ || !is_unchanged(figures.uptime)) continue;
      for (const Piece& piece : figures.pieces) {
        if (!piece.streams.empty()) visit(name, piece.streams);
      }
    }
  }

  // The peer's subscribers of a channel. None for a node that does not announce when a subscription ends.
  Subscribers subscribers_of(std::string_view channel) const;
  bool has_wildcards() const { return !wildcards_.empty(); }
  uint32_t capabilities() const { return node_ ? node_->capabilities : 0; }
  uint64_t local_scope() const { return node_ ? node_->local_scope : 0; }

  const Profile& profile() const { return profile_; }
  size_t bytes() const { return bytes_; }  // Roughly the memory that its channels, patterns and entries take.

  // Whether the peer says that it hears `node` on other rails but not on its own `rail`.
  bool misses(uint64_t node, size_t rail) const;

  bool says_is_up(size_t rail) const { return rail < rails_.size() && rails_[rail].item.report.up; }

  std::string describe() const;  // Empty until the peer has announced its name.
  std::optional<ProcessName> name() const {
    return node_ ? std::optional{ProcessName{node_->name, node_->host, node_->pid}} : std::nullopt;
  }
  std::optional<PeerReport> report() const;

 private:
  struct Piece {
    Duration uptime = Duration::min();
    std::string encoded;
    std::vector<StreamReport> streams;
  };
  struct Figures {
    Duration uptime{};
    std::vector<Piece> pieces;
  };
  struct Wildcard {
    Duration uptime{};
    bool withdrawn = false;  // The row is kept, so that a delayed part cannot bring the wildcard back.
  };
  struct Rail {
    Duration uptime{};
    RailItem item;
  };
  struct Problem {
    Duration uptime{};
    ProblemReport report;
  };

  void absorb_problem(const ProblemReport& problem, Duration uptime, bool may_grow);
  void absorb_channel(const ChannelItem& item, Duration uptime, bool may_grow, News& news);
  void absorb_wildcard(const WildcardItem& item, Duration uptime, bool may_grow, News& news);
  void absorb_unsubscribed(std::string_view channel, Duration uptime, News& news);
  bool is_unchanged(Duration uptime) const { return uptime > unchanged_.since; }
  Duration renewed_at(Duration uptime) const { return is_unchanged(uptime) ? std::max(uptime, unchanged_at_) : uptime; }
  static size_t cost(const std::string& name, const Figures& figures);

  Duration uptime_{};
  Duration node_uptime_{};
  Unchanged unchanged_;
  Duration unchanged_at_{};  // The uptime of the latest brief round.
  bool incomplete_ = false;
  std::optional<NodeReport> node_;
  std::vector<Rail> rails_;
  Profile profile_;
  ByName<Figures> figures_;
  std::map<WildcardReport, Wildcard> wildcards_;
  std::vector<Problem> problems_;
  size_t bytes_ = 0;
};

}  // namespace fanfare::directory
