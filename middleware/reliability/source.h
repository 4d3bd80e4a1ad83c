// A stream as one rail hears it: the path to its publisher, the receivers that share it, and the statuses that they
// send. Before it has any, it checks that the publisher is real and asks the control thread for windows.
#pragma once

#include <boost/intrusive/list.hpp>

#include "middleware/reliability/notes.h"
#include "middleware/reliability/receiver.h"

namespace fanfare {

// A receiver's place in its source. The control thread owns it, and frees it once the rail has set `released`.
struct Tap : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
  Tap(Inflow& inflow, size_t rail) : receiver(inflow, rail, counters) {}

  Counters counters;
  Receiver receiver;
  Instant leave_by = kEndOfTime;
  bool report_due = false;  // Its status or LEAVE has yet to find room in the outbox.
  Shared<bool> released;
};

// What the node's subscribers want of a channel.
struct Interest {
  uint64_t id = 0;          // The channel.
  uint64_t generation = 0;  // Changes when a subscriber is added.
  bool observers_only = false;
};

class Source {
 public:
  Source(uint64_t stream, uint64_t channel, Instant now);

  uint64_t stream() const { return stream_; }
  uint64_t channel() const { return channel_; }
  const Path& path() const { return path_; }
  void set_window(uint32_t packets) { path_.window = packets; }
  void set_overrun(bool overrun) { path_.overrun = overrun; }

  // Whether the control thread has yet to say who follows it, so that its data is worth keeping.
  bool undecided() const { return undecided_since_ != kEndOfTime; }
  bool keeps_packets() const { return undecided() && !ask_again_; }
  bool has_taps() const { return !taps_.empty(); }

  bool unused() const { return !has_taps() && leaving_.empty(); }
  bool expired(Instant now) const { return unused() && now >= forget_at(); }

  // Tells the control thread if it is about to be forgotten with no decision made. Returns false if that must wait.
  bool report_unfollowed(Notes& notes) const;

  // Has the control thread decide anew, at the next heartbeat.
  void reconsider(const Interest& interest, Instant now);

  // Asks again at once for a decision that the control thread has put off. Returns false if it has put off none.
  bool remind();

  void on_decision(uint64_t generation, bool ask_again, Outbox& outbox, Instant now);

  // Replay the packets that were kept between these two.
  void attach(Tap& tap);
  void finish_attaching(Tap& tap, Instant now);

  void detach(Tap& tap, bool say_so, Instant now);

  // Returns when `tend` should follow, at the latest.
  [[gnu::always_inline]] Instant on_data(wire::DataPacket packet, const PeerAddress& from, Instant now) {
    path_.heard_at = now;
    bool attention = !busy_ || undecided();
    if (attention) [[unlikely]]
      notice(packet, from);
    if (packet.has(wire::DataHeader::kUnicast)) [[unlikely]] {
      path_.round_trip.on_echo(packet.number(), now);
    } else if (wire::distance(path_.number, packet.number()) > 0) {
      path_.number = packet.number();
    }
    for (Tap& tap : taps_) attention |= tap.receiver.on_data(packet, now);
    if (!attention && !queue_report_due()) return kEndOfTime;
    // A status that is not pressing waits for the next pass, so that it does not delay this message's handler.
    return attention || unreported_packets() >= path_.window / 2 ? now : now + 1ns;
  }

  void on_heartbeat(const wire::Heartbeat& beat, const Remote& from, Instant now);
  void on_leave_ack(uint64_t subscriber);
  void on_pause(Duration pause) { path_.heard_at += pause; }

  // Takes a dormant publisher for vanished, without waiting out the rest of its time.
  void abandon(Instant now);

  // Returns when to call again.
  Instant tend(Outbox& outbox, Notes& notes, Instant now);

 private:
  using Taps = boost::intrusive::list<Tap, boost::intrusive::constant_time_size<false>>;

  uint32_t unreported_packets() const { return path_.number - reported_number_; }
  bool queue_report_due() const { return has_taps() && unreported_packets() >= path_.window / 4; }
  Instant forget_at() const { return path_.heard_at + timing::kVanish; }
  void notice(wire::DataPacket packet, const PeerAddress& from);
  void learn_address(const PeerAddress& from, uint32_t number);
  Instant seek_decision(Notes& notes, Instant now);
  Instant watch_dormancy(Notes& notes, Instant now);
  void flush_statuses(Outbox& outbox);
  Instant send_statuses(Outbox& outbox, Instant now);
  Instant send_leaves(Outbox& outbox, Instant now);
  wire::Status node_status(Instant now) const;

  uint64_t stream_;
  uint64_t channel_;
  Path path_;
  Taps taps_;
  Taps leaving_;
  bool busy_ = false;  // Data has come since the last status, and the timer knows.

  // Getting a decision.
  Instant undecided_since_ = kEndOfTime;
  Interest interest_;
  Discovery discovery_;
  bool described_ = false;     // `discovery_` has a heartbeat from after the question arose.
  bool ask_again_ = false;     // The control thread has refused it for now.
  Position delivered_to_ = 0;  // By taps that have left. An overtaken packet must not start a later one before this.
  Instant noted_at_ = kLongAgo;
  Duration ask_again_in_{};
  Backoff refusal_interval_;
  wire::Heartbeat last_multicast_beat_;

  // It doubles each time that the publisher turns out to be alive, so a lossy link does not keep trimming its windows.
  Duration dormant_after_ = timing::kDormant;
  bool dormancy_noted_ = false;

  // Statuses.
  wire::Status common_;  // What the taps' statuses of this round share.
  bool statuses_left_ = false;
  uint32_t reported_number_ = 0;
  Instant reported_at_ = kLongAgo;
  Instant measured_at_ = kLongAgo;
  Instant retry_at_ = kEndOfTime;  // Set while a status must be repeated until it is answered.
  Backoff retry_interval_;
  bool asked_ = false;
  Instant leave_at_ = kEndOfTime;
  Backoff leave_interval_;
};

}  // namespace fanfare
