// What is known of another node, pieced together from whichever parts of its announcements arrive, in any order.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "middleware/directory/decode.h"
#include "middleware/directory/profile.h"

namespace fanfare::directory {

class Peer {
 public:
  struct News {
    bool profile_changed = false;
    std::vector<std::string_view> topics;  // Published on channels of their own. The views are the part's.
  };

  // Unless `may_grow`, it only refreshes what it holds already.
  News absorb(const Part& part, bool may_grow);

  // Forgets channels and patterns that its recent announcements have left out.
  void expire();

  const Profile& profile() const { return profile_; }
  size_t bytes() const { return bytes_; }  // Roughly the memory that its channels, patterns and entries take.

  // Whether it says that it hears `node` on other rails but not on its own `rail`.
  bool misses(uint64_t node, size_t rail) const;

  std::string describe() const;  // Empty until it has named itself.
  std::optional<PeerReport> report() const;

 private:
  struct Piece {
    Duration uptime = Duration::min();
    std::string encoded;
  };
  struct Figures {
    Duration uptime{};
    std::vector<Piece> pieces;
  };
  struct Rail {
    Duration uptime{};
    RailItem item;
  };

  void absorb_channel(const ChannelItem& item, Duration uptime, bool may_grow, News& news);
  static size_t cost(const std::string& name, const Figures& figures);

  Duration uptime_{};
  Duration node_uptime_{};
  std::optional<NodeReport> node_;
  std::vector<Rail> rails_;
  Profile profile_;
  ByName<Figures> figures_;
  size_t bytes_ = 0;
};

}  // namespace fanfare::directory
