// Drives the rails from the application's own thread, under `threading: caller`. That thread only.
#pragma once

#include "middleware/control/rails.h"

namespace fanfare::detail {

class LogAppender;

class CallerDriver {
 public:
  // How often it polls rails that are not carrying what the caller is busy with.
  static constexpr Duration kQuietPoll = 100us;

  CallerDriver(const Rails& rails, const std::function<Instant()>& clock);

  // Polls each rail once. Returns whether messages moved.
  bool drive();

  // For a subscriber's poll. Rails that have nothing to do with its messages are spared most of the system calls.
  void drive_for_subscriber() {
    if (deferred_ != nullptr || only_rail_ == nullptr || !only_rail_->has_links()) return drive_busy_rails();
    only_rail_->poll(now());
  }

  // Sends what was just appended to a stream. `rail_publications` has an element for each rail.
  void send_now(std::span<const std::unique_ptr<RailPublication>> rail_publications);

  // Appenders that hold messages back form a list. Adds `appender` at its head, and returns the previous head.
  LogAppender* defer(LogAppender& appender) { return std::exchange(deferred_, &appender); }
  void end_deferrals();

  // Sleeps until the descriptor is readable, a rail has work, or the deadline.
  void sleep(int descriptor, Instant deadline);

 private:
  using Packets = std::array<size_t, limits::kRails>;  // How many each rail has sent.

  Instant now() const { return clock_(); }
  void drive_busy_rails();
  [[gnu::noinline]] void send_on_each_rail(std::span<const std::unique_ptr<RailPublication>> rail_publications);
  [[gnu::noinline]] void finish_sending(std::span<const std::unique_ptr<RailPublication>> rail_publications,
                                        const Packets& packets, bool on_the_wire, Instant time);

  const std::function<Instant()>& clock_;
  std::vector<Rail*> rails_;
  Rail* only_rail_ = nullptr;  // Null if there are several.
  LogAppender* deferred_ = nullptr;
  Instant clock_read_at_;
  uint32_t polls_without_clock_ = 0;
};

}  // namespace fanfare::detail
