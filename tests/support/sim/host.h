// A virtual host: the local sockets on which its nodes meet. The logs and progress pages that they pass are real memory
// files.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "middleware/local/rendezvous.h"

namespace fanfare::sim {

class Host {
 public:
  // A process's presence on the host. It outlives its node.
  class Member {
   public:
    // As when the kernel ends a process: its peers see each socket close, and nothing that it does later is sent.
    void sever();

    uint32_t user = 0;  // Only one user's nodes share memory.
    std::function<void()> on_activity = [] {};
    std::function<void(const LocalMessage&)> on_message = [](const LocalMessage&) {};

   private:
    friend class Host;
    struct Pipe;
    class Socket;
    class Listener;

    void signal();

    uint32_t domain_ = 0;
    bool listening_ = false;
    bool active_ = false;
    size_t strangers_ = 0;  // Other users' connections, which it has yet to accept.
    std::deque<std::unique_ptr<LocalSocket>> backlog_;
    std::vector<std::weak_ptr<Pipe>> outgoing_;
  };

  explicit Host(uint64_t id) : id_(id) {}

  std::unique_ptr<Rendezvous> listen(Member& member, uint32_t domain, uint64_t node);

 private:
  uint64_t id_;
  std::map<uint64_t, Member*> members_;  // By node.
};

}  // namespace fanfare::sim
