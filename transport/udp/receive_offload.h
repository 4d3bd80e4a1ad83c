#pragma once

#include <netinet/udp.h>
#include <sys/socket.h>

#include <chrono>
#include <cstddef>
#include <utility>

#include "transport/clock.h"

namespace fanfare::udp {

// Switches a socket's UDP_GRO off while datagrams come alone, and on again under backlog. Data side only.
//
// A batch is described by a control message, so a socket that may hold one must be read with recvmsg. Without that,
// recvfrom will do, which takes about 3% off a round trip on veth.
class ReceiveOffload {
 public:
  ReceiveOffload() = default;
  ReceiveOffload(int socket, bool on) : socket_(socket), state_(on ? State::kOn : State::kNever) {}

  bool may_batch() const { return state_ == State::kOn || state_ == State::kDraining; }

  // Call after each read of the socket. The slow steps happen after an empty read, when they delay no datagram.
  void on_read(size_t datagrams) {
    if (datagrams >= kBacklog) {
      turn_on();
    } else if (datagrams > 0) {
      ++lone_reads_;
    } else if (state_ == State::kOn && lone_reads_ >= kLoneReadsBeforeOff) {
      set(0, State::kDraining);
      drained_ = Clock::now() + kDrainTime;
    } else if (state_ == State::kDraining) {
      if (std::exchange(drain_time_passed_, Clock::now() >= drained_)) state_ = State::kOff;
    }
  }

  void turn_on() {
    lone_reads_ = 0;
    if (state_ == State::kOff || state_ == State::kDraining) set(1, State::kOn);
  }

 private:
  enum class State { kNever, kOn, kDraining, kOff };

  static constexpr size_t kBacklog = 4;
  static constexpr size_t kLoneReadsBeforeOff = 64;

  // Another CPU may be about to queue a batch as the option goes off. A batch that came later than this would look like
  // a single long datagram, which is the same as losing the rest of it.
  static constexpr std::chrono::milliseconds kDrainTime{10};

  void set(int option, State next) {
    if (setsockopt(socket_, SOL_UDP, UDP_GRO, &option, sizeof option) == 0) state_ = next;
    drain_time_passed_ = false;
  }

  int socket_ = -1;
  State state_ = State::kNever;
  size_t lone_reads_ = 0;
  Instant drained_{};
  bool drain_time_passed_ = false;  // Before the latest empty read began.
};

}  // namespace fanfare::udp
