// The publishing node's side of shared memory: offers its logs to the nodes on its host, and drops a subscriber as soon
// as its socket closes. Control thread only.
#pragma once

#include <list>
#include <map>
#include <set>

#include "middleware/local/board.h"
#include "middleware/local/connection.h"
#include "middleware/local/rendezvous.h"

namespace fanfare {

class LogServer {
 public:
  // The way to each stream's roster.
  class Host {
   public:
    virtual ~Host() = default;
    virtual void add_local(uint64_t stream, const LocalJoin& join) = 0;
    virtual void remove_local(uint64_t stream, uint64_t subscriber) = 0;
  };

  LogServer(Rendezvous& rendezvous, Seats& seats, Host& host) : rendezvous_(rendezvous), seats_(seats), host_(host) {}

  void offer(Outflow& outflow, const std::string& channel);
  void withdraw(uint64_t stream);

  // The roster has taken in a local subscriber, and chosen its start.
  void grant(const FollowerNote& note);

  // `activity` says that some socket has changed.
  void run(bool activity, Instant now);

 private:
  struct Guest {
    size_t seat = 0;
    uint64_t node = 0;
    uint32_t pid = 0;
    std::set<uint64_t> streams;
    std::map<uint64_t, Letter> ungranted;  // Grants that wait for the roster to choose their start.
  };
  struct Client {
    explicit Client(std::unique_ptr<LocalSocket> socket) : connection(std::move(socket)) {}

    Connection connection;
    std::map<uint64_t, Guest> guests;
  };
  struct Offer {
    Outflow* outflow = nullptr;
    Letter letter;
  };

  void serve(Client& client, Parcel parcel, Instant now);
  void seat(Client& client, Parcel& parcel);
  bool attach(Client& client, const Letter& letter, Instant now);
  void detach(uint64_t subscriber, Guest& guest, uint64_t stream);
  void unseat(Client& client, uint64_t subscriber);

  Rendezvous& rendezvous_;
  Seats& seats_;
  Host& host_;
  std::map<uint64_t, Offer> offers_;
  std::list<Client> clients_;
  Instant pulse_at_;
};

}  // namespace fanfare
