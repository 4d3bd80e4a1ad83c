// Decides when this node announces what, and paces the parts out on each rail.
//
// A round is a whole announcement: about one a second, and sooner if a peer asks. A change sends only what is new,
// ahead of any round in progress, and repeats it so that a wildcard subscriber joins within a stream's first 250 ms.
// Once nothing has changed for a while, a round is brief: it has only the channels whose figures still move.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "middleware/directory/directory.h"
#include "middleware/directory/encode.h"
#include "middleware/directory/profile.h"

namespace fanfare::directory {

class Announcer {
 public:
  Announcer(Directory::Host& host, uint64_t node, size_t rail_count, Layout layout, Instant now);

  void changed(Instant now);
  void query(Instant now);
  void announce_soon(Instant now);
  void set_unheard(size_t rail, std::vector<uint64_t> nodes, Instant now);
  void add_closed_stream(const std::string& channel, const StreamReport& stream, Instant now);
  void farewell(Instant now);

  // As of the directory's latest sweep.
  struct Audience {
    size_t peers = 0;
    bool takes_brief_rounds = true;
    std::vector<uint64_t> incomplete;  // Peers whose brief rounds leave out something that this node lacks.
  };
  void set_audience(Audience audience) { audience_ = std::move(audience); }
  void make_next_round_whole() { wants_whole_round_ = true; }

  // A part that names the node. Empty until the first report.
  std::string introduction(size_t rail) const;

  // Takes a report if one is due. Returns whether the profile gained anything.
  bool compose(Instant now);

  // Sends what is due, and returns when to compose and send again.
  Instant send(Instant now);

  // As of the latest report.
  const Profile& profile() const { return profile_; }
  uint32_t packet_size(size_t rail) const { return rails_[rail].packet_size; }
  const std::string& rail_name(size_t rail) const { return rails_[rail].name; }

 private:
  struct Queued {
    Duration uptime{};
    uint32_t query = 0;
    std::string items;
  };
  struct Rail {
    std::string name;
    uint32_t packet_size = 0;
    std::vector<uint64_t> unheard;
    std::multimap<Instant, Queued> urgent;
    std::deque<Queued> round;
    Instant paused_until;
  };

  struct ClosedStream {
    std::string channel;
    StreamReport stream;
    Instant closed_at;
    bool announced = false;
  };

  void add_patterns(const NodeReport& report, bool only_new, PartWriter& writer) const;
  std::string body_of(size_t rail, const Queued& part, bool farewell) const;
  bool announce_news(const NodeReport& report, Instant now);
  bool may_be_brief(Instant now) const;
  void announce_round(const NodeReport& report, Instant now);
  void send_repeatedly(const Queued& part, Instant now);
  Instant send_burst(size_t rail, Instant now);
  bool transmit(size_t rail, const Queued& part, bool farewell = false);

  Directory::Host& host_;
  const Instant started_at_;
  const Duration interval_;
  std::vector<Rail> rails_;
  Profile profile_;
  std::set<WildcardReport> wildcards_;
  std::deque<ClosedStream> closed_streams_;
  Queued introduction_;
  Audience audience_;
  Instant changed_at_;
  bool wants_whole_round_ = false;
  uint64_t round_ = 0;
  uint32_t queries_ = 0;
  Instant next_round_;
  Instant earliest_round_;
  Instant next_change_ = kEndOfTime;
  Instant earliest_change_;
};

}  // namespace fanfare::directory
