// Connects the nodes of one host with no help from a rail, and reports those that may not share memory with this one.
// A node with subscribers reaches every listed node, and a node that publishes invites every one, so it does not matter
// which came first or which is stopped. Control thread only.
#pragma once

#include <functional>
#include <map>

#include "middleware/diagnosis/problems.h"
#include "middleware/local/log_client.h"
#include "middleware/local/log_server.h"

namespace fanfare {

class LocalDiscovery {
 public:
  // Connections grow with the square of the nodes. Past this many, nodes leave it to a rail that works to introduce
  // those that have a stream in common.
  static constexpr size_t kMostNodes = 64;

  struct Situation {
    bool publishes = false;
    bool subscribes = false;
    bool has_rail = true;  // One that works.
  };

  // Gives "name (host, pid N)", or nothing for an unknown node.
  using Describe = std::function<std::string(uint64_t node)>;

  LocalDiscovery(Rendezvous& rendezvous, uint64_t node, LogServer& server, LogClient& client, Problems& problems,
                 Describe describe)
      : rendezvous_(rendezvous),
        node_(node),
        server_(server),
        client_(client),
        problems_(problems),
        describe_(std::move(describe)) {}

  // In a pass, call it after the server has run and before the client does. Returns when to call again.
  Instant run(const Situation& situation, Instant now);

  // For when a connection or an invitation may have been dropped for lack of memory.
  void seek_again(Instant now) {
    for (auto& [node, neighbour] : neighbours_) neighbour.invited = false;
    if (seek_at_ != kEndOfTime) seek_at_ = now;
  }

 private:
  struct Neighbour {
    bool invited = false;
    std::string refusal;  // Its cause, if there is one.
  };

  void read_refusals(Instant now);
  void seek(Instant now);
  Duration next_interval();
  void state_refusal(uint64_t node, const std::string& cause);

  Rendezvous& rendezvous_;
  uint64_t node_;
  LogServer& server_;
  LogClient& client_;
  Problems& problems_;
  Describe describe_;
  Situation situation_;
  std::map<uint64_t, Neighbour> neighbours_;
  Backoff interval_;
  Instant sought_at_ = kLongAgo;
  Instant seek_at_ = kEndOfTime;
};

}  // namespace fanfare
