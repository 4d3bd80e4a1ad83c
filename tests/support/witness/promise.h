// Holds one subscriber to the promise, from its messages and events alone: from where it joins a stream, each message
// comes once, whole and in order, or is covered by exactly one loss event.
#pragma once

#include <fanfare/event.h>

#include <map>
#include <stdexcept>
#include <string>

#include "tests/support/witness/payload.h"

namespace fanfare::soak {

struct BrokenPromise : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Its calls throw BrokenPromise.
class Promise {
 public:
  void on_message(uint64_t id, uint64_t sequence, std::span<const std::byte> bytes) {
    Stream& stream = live_stream_at(id, sequence, "a message");
    if (stream.seed == 0) stream.seed = Payload::seed_of(bytes);
    if (!Payload{stream.seed, sequence}.matches(bytes)) fail(id, sequence, "a message is damaged or out of place");
    ++stream.next;
  }

  void on_event(const Event& event) {
    if (event.kind == EventKind::kStreamStarted) {
      start(event.stream, event.sequence);
    } else if (event.kind == EventKind::kLoss) {
      if (event.count == 0 || event.cause == LossCause::kNone) fail(event.stream, event.sequence, "a loss is blank");
      live_stream_at(event.stream, event.sequence, "a loss").next += event.count;
    } else if (event.kind == EventKind::kStreamEnded) {
      live_stream_at(event.stream, event.sequence, "the end").state = State::kEnded;
    } else if (event.kind == EventKind::kStreamVanished) {
      live_stream_at(event.stream, event.sequence, "a vanishing").state = State::kVanished;
    }
  }

  // Which publisher a stream belongs to, or 0 if none of its messages came.
  uint64_t seed(uint64_t id) const { return streams_.at(id).seed; }

 private:
  enum class State { kLive, kVanished, kEnded };

  struct Stream {
    uint64_t next = 0;
    uint64_t seed = 0;
    State state = State::kLive;
  };

  void start(uint64_t id, uint64_t sequence) {
    const auto [entry, is_new] = streams_.try_emplace(id, Stream{.next = sequence});
    if (!is_new && entry->second.state != State::kVanished) fail(id, sequence, "it started twice");
    entry->second.state = State::kLive;
    live_stream_at(id, sequence, "a return");
  }

  Stream& live_stream_at(uint64_t id, uint64_t sequence, const std::string_view what) {
    const auto entry = streams_.find(id);
    if (entry == streams_.end() || entry->second.state != State::kLive) {
      fail(id, sequence, std::string{what} + " came while the stream was not running");
    }
    if (sequence != entry->second.next) {
      fail(id, sequence, std::string{what} + " came where " + std::to_string(entry->second.next) + " was due");
    }
    return entry->second;
  }

  [[noreturn]] static void fail(uint64_t id, uint64_t sequence, const std::string& what) {
    throw BrokenPromise{"stream " + std::to_string(id) + ", sequence " + std::to_string(sequence) + ": " + what};
  }

  std::map<uint64_t, Stream> streams_;
};

}  // namespace fanfare::soak
