// The publishing node's side of shared memory: offers its logs to the nodes on its host, and drops a subscriber as soon
// as its socket closes. Control thread only.
#pragma once

#include <list>
#include <map>

#include "middleware/local/board.h"
#include "middleware/local/connection.h"
#include "middleware/local/rendezvous.h"
#include "middleware/reliability/notes.h"
#include "middleware/reliability/outflow.h"

namespace fanfare {

class LogServer {
 public:
  // The way to each stream's roster.
  class Host {
   public:
    virtual ~Host() = default;

    // Returns false, and does nothing, while the rail has commands queued that it has no room for.
    virtual bool add_local(uint64_t stream, const LocalJoin& join) = 0;
    virtual void remove_local(const FollowerNote& departure) = 0;

    virtual void on_seated(uint64_t node, std::string_view process) = 0;

    // Keeps the lease until the rail has carried out the removals, and so reads the seat's board no more.
    virtual void release_seat(Seats::Lease seat) = 0;
  };

  LogServer(Rendezvous& rendezvous, Seats& seats, Host& host) : rendezvous_(rendezvous), seats_(seats), host_(host) {}

  void offer(Outflow& outflow, const std::string& channel, Instant now);
  void withdraw(uint64_t stream);

  // The first note of an attachment gives its start, and is answered with the grant. Returns false for a note of an
  // attachment that has ended.
  bool on_note(const FollowerNote& note);

  // `activity` says that some socket has changed.
  void run(bool activity, Instant now);

 private:
  struct Attachment {
    enum class State { kQueued, kAdded, kGranted };

    LocalJoin join;
    uint8_t grant_flags = 0;
    State state = State::kQueued;
  };
  struct Guest {
    Seats::Lease seat;
    uint64_t node = 0;
    uint32_t pid = 0;
    std::map<uint64_t, Attachment> attachments;  // By stream.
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
  void add_to_roster(uint64_t stream, Attachment& attachment);
  void add_queued();
  void detach(Guest& guest, uint64_t stream, bool died);
  void unseat(Client& client, uint64_t subscriber, bool died);
  static void send_offer(Client& client, const Offer& offer, Instant now);

  Rendezvous& rendezvous_;
  Seats& seats_;
  Host& host_;
  std::map<uint64_t, Offer> offers_;
  std::list<Client> clients_;
  Instant pulse_at_;
  bool has_queued_ = false;
};

}  // namespace fanfare
