#pragma once

#include <deque>
#include <initializer_list>
#include <optional>
#include <vector>

#include "middleware/local/letter.h"
#include "transport/descriptor.h"

namespace fanfare {

struct Parcel {
  Letter letter;
  std::vector<Descriptor> files;
};

// Carries letters and descriptors in order, and never waits, however long the peer is stopped.
class Connection {
 public:
  // Registers with `poller`, an epoll set that outlives it.
  Connection(Descriptor socket, int poller);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void send(const Letter& letter, std::initializer_list<int> files = {});
  void flush();
  bool is_backed_up() const { return !unsent_.empty(); }

  // Takes back a letter that has not left yet. Returns whether there was one.
  bool recall(Letter::Kind kind, uint64_t stream);

  std::optional<Parcel> receive();

  // The peer is gone, or has said something that this version does not understand.
  bool is_closed() const { return closed_; }

 private:
  Descriptor socket_;
  int poller_;
  std::deque<Parcel> unsent_;
  bool closed_ = false;
};

}  // namespace fanfare
