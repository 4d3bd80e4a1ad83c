#pragma once

#include <deque>
#include <initializer_list>
#include <memory>

#include "middleware/local/local_socket.h"

namespace fanfare {

// A local socket with a queue for what it cannot take yet, so that sending never waits, however long the peer is
// stopped.
class Connection {
 public:
  explicit Connection(std::unique_ptr<LocalSocket> socket) : socket_(std::move(socket)) {
    next_.files.reserve(LocalMessageWithFds::kMostFiles);
  }

  // Cannot fail. If a message must be queued and there is no memory, it is dropped. The owner then hangs up, which both
  // ends know how to report, as soon as that cannot free a log under a reader.
  void send(const LocalMessage& message, std::initializer_list<int> files = {});
  void flush();
  bool is_backed_up() const { return !unsent_.empty(); }
  size_t backlog() const { return unsent_.size(); }
  bool has_dropped() const { return has_dropped_; }
  void hang_up() { socket_.reset(); }

  // Removes a message that has not been sent yet, and returns whether there was one. Otherwise messages that cancel
  // each other would pile up without bound for a peer that is stopped.
  bool recall(LocalMessage::Kind kind, uint64_t subscriber, uint64_t stream);

  std::optional<LocalMessageWithFds> receive() { return socket_ ? socket_->receive() : std::nullopt; }

  // Calls `handle(datagram)` for each that has come. If that throws, the next call begins with the same one.
  template <typename Handle>
  void read(Handle&& handle) {
    for (; unhandled_ || (unhandled_ = receive()); unhandled_.reset()) handle(*unhandled_);
  }

  bool is_closed() const { return !socket_ || socket_->is_closed(); }

  // Ends this object's use, and forgets what it has yet to send.
  std::unique_ptr<LocalSocket> release() { return std::move(socket_); }

 private:
  std::unique_ptr<LocalSocket> socket_;
  LocalMessageWithFds next_;  // Keeps its room for files, so that a send that need not wait allocates nothing.
  std::deque<LocalMessageWithFds> unsent_;
  std::optional<LocalMessageWithFds> unhandled_;
  bool has_dropped_ = false;
};

}  // namespace fanfare
