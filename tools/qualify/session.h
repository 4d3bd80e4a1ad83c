// Two hosts on one bare transport. They take turns: one sends samples and asks what came of them, and the other only
// answers. Requests and answers go by multicast, and a request is repeated until it is answered. One thread.
//
// Every call that waits serves the other host meanwhile, and throws bench::Stopped once `stop` says so.
#pragma once

#include <map>

#include "middleware/topic/topic_map.h"
#include "transport/transport.h"

namespace fanfare::qualify {

struct Pair {
  bool leads() const { return self < other; }

  uint64_t self = 0;   // Random, and not 0.
  uint64_t other = 0;  // 0 until the first session has heard it.
};

// A datagram whose every byte follows from its round, its index and its size.
struct Sample {
  static constexpr uint32_t kSmallest = 16;

  std::optional<uint32_t> bucket;  // By unicast if it has none.
  uint32_t size = kSmallest;
};

// What came of one round's samples.
struct Tally {
  uint64_t seen = 0;  // A bit for each of the first 64 that has come intact.
  uint32_t round = 0;
  uint32_t arrived = 0;
  uint32_t damaged = 0;
  uint32_t woke = 0;  // Those that ended a sleep.
};

class Session {
 public:
  // Returns once the other host has answered, and records it in `pair`. `config` has the transport's rail alone.
  Session(std::unique_ptr<Transport> transport, const Config& config, Pair& pair, std::function<bool()> stop);

  // Runs `turn` here while the other host answers, and answers during the other's. The leader goes first. Call it once.
  void take_turns(const std::function<void()>& turn);

  // Returns the other host's text. Neither may be empty. It takes the turns itself.
  std::string swap(std::string text);

  // ---- For a turn.

  uint32_t packet_size() const { return packet_size_; }
  uint32_t capacity_there() const { return capacity_there_; }

  // Each returns once the membership is in effect.
  void join_here(uint32_t bucket, Membership membership);
  void join_there(uint32_t bucket, Membership membership);

  // Starts a new tally. A round may send its samples more than once.
  void begin_round() { ++round_; }

  // As one burst, with indices from `first_index`.
  void send(std::span<const Sample> samples, size_t first_index = 0);

  Tally tally_here() const { return own_tally_.round == round_ ? own_tally_ : Tally{}; }
  Tally tally_there();

  // The other host leaves its receive queue alone for this long, from about when the call returns.
  void hold_there(Duration duration);

  void wait(Duration duration);

 private:
  enum class Kind : uint32_t { kAnswer, kHello, kJoin, kTally, kHold, kFetch, kPassTurn };

  // A request, or with kAnswer its answer. Fanfare's hosts are all little-endian.
  struct Control {
    std::array<char, 4> magic{'q', 'c', 't', '1'};  // It ends in a version. Hosts that differ do not hear each other.
    uint32_t domain = 0;
    uint64_t sender = 0;
    Kind kind = Kind::kAnswer;
    uint32_t serial = 0;
    uint64_t value = 0;
    Tally tally;
    std::array<char, 256> text{};  // A piece of the answerer's, which ends at its first zero.
  };

  Control ask(Kind kind, uint64_t argument, Duration patience = kNever);  // Blank if its patience runs out.
  void transmit(Control control);
  void serve(Instant until);
  bool receive();
  void hear(const Control& control, const PeerAddress& from);
  bool obey(const Control& request, Control& answer);
  void count_sample(Bytes datagram);
  bool is_member(uint32_t bucket, Membership membership);

  std::unique_ptr<Transport> transport_;
  const TopicMap topics_;
  const uint32_t packet_size_;
  Pair& pair_;
  std::function<bool()> stop_;
  std::map<uint32_t, Membership> memberships_;  // By bucket.

  // Asking.
  uint32_t serial_ = 0;
  uint32_t round_ = 0;
  std::optional<Control> answer_;  // To `serial_`.
  PeerAddress address_there_;
  uint32_t capacity_there_ = 0;
  Tally own_tally_;

  // Answering.
  bool turn_passed_ = false;
  bool just_woke_ = false;
  uint32_t last_obeyed_ = 0;  // A serial.
  Instant held_until_;
  Tally tally_;
  std::string text_;
};

}  // namespace fanfare::qualify
