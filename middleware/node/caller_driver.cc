#include "middleware/node/caller_driver.h"

#include "middleware/node/log_appender.h"

namespace fanfare::detail {
namespace {

constexpr uint32_t kPollsForEachClockRead = 32;

}  // namespace

CallerDriver::CallerDriver(const Rails& rails, const std::function<Instant()>& clock) : clock_(clock) {
  for (size_t rail = 0; rail < rails.size(); ++rail) rails_.push_back(&rails[rail]);
  if (rails_.size() == 1) only_rail_ = rails_[0];
}

void CallerDriver::end_deferrals() {
  while (deferred_ != nullptr) deferred_ = deferred_->end_deferral();
}

bool CallerDriver::drive() {
  end_deferrals();
  const Instant time = now();
  bool moved = false;
  for (Rail* rail : rails_) moved |= rail->poll(time);
  return moved;
}

void CallerDriver::drive_busy_rails() {
  end_deferrals();
  // Reading the clock costs more than a whole poll of shared memory, so a caller that spins does it only now and then.
  const auto is_quiet = [](const Rail* rail) { return rail->is_quiet(); };
  if (polls_without_clock_ > 0 && std::all_of(rails_.begin(), rails_.end(), is_quiet)) {
    --polls_without_clock_;
    return;
  }
  const Instant time = now();
  polls_without_clock_ = time - std::exchange(clock_read_at_, time) < kQuietPoll / 4 ? kPollsForEachClockRead : 0;
  for (Rail* rail : rails_) {
    if (!rail->is_quiet() || time - rail->polled_at() >= kQuietPoll) rail->poll(time);
  }
}

void CallerDriver::send_now(std::span<const std::unique_ptr<RailPublication>> rail_publications) {
  Rail* rail = only_rail_;
  RailPublication& publication = *rail_publications[0];
  if (rail == nullptr || !rail->sending().transmit_lone(publication, rail->polled_at()))
    return send_on_each_rail(rail_publications);
  const Instant time = now();
  if (deferred_ != nullptr || time - rail->polled_at() >= kQuietPoll || !rail->sending().after_lone(publication, time))
    finish_sending(rail_publications, {1}, true, time);
}

void CallerDriver::send_on_each_rail(std::span<const std::unique_ptr<RailPublication>> rail_publications) {
  Packets packets{};
  bool on_the_wire = false;
  for (size_t index = 0; index < rail_publications.size(); ++index) {
    RailPublication& publication = *rail_publications[index];
    if (!publication.sender.wants_news()) continue;
    on_the_wire = true;
    packets[index] = rails_[index]->sending().transmit(publication, rails_[index]->polled_at());
  }
  finish_sending(rail_publications, packets, on_the_wire, now());
}

// The message has left, so the remaining work overlaps its flight. A stream that is not sent on any rail still needs an
// occasional pass, which finishes its join and admits subscribers.
void CallerDriver::finish_sending(std::span<const std::unique_ptr<RailPublication>> rail_publications,
                                  const Packets& packets, bool on_the_wire, Instant time) {
  const bool polled_lately = time - rails_[0]->polled_at() < kQuietPoll;
  if (!on_the_wire && polled_lately && deferred_ == nullptr && rails_[0]->wakeup().ready.empty()) return;
  bool more = deferred_ != nullptr || !on_the_wire;
  for (size_t index = 0; index < rail_publications.size(); ++index) {
    Rail& rail = *rails_[index];
    more |= rail_publications[index]->sender.has_backlog() || time - rail.polled_at() >= kQuietPoll;
    if (more) {
      rail.sending().wake(*rail_publications[index]);
    } else {
      rail.sending().on_timer(*rail_publications[index], packets[index], time);
      rail.flush(time);
    }
  }
  if (!more) return;
  // A pass sends one burst, and all that was deferred should leave now.
  while (drive() &&
         std::any_of(rails_.begin(), rails_.end(), [](Rail* rail) { return rail->sending().is_runnable(); })) {
  }
}

void CallerDriver::sleep(int descriptor, Instant deadline) {
  std::array<pollfd, 1 + 2 * limits::kRails> descriptors{readable(descriptor)};
  const Instant time = now();
  size_t count = 1;
  for (Rail* rail : rails_) {
    deadline = rail->prepare_to_sleep() ? std::min(deadline, rail->next_wake(time)) : time;
    descriptors[count++] = readable(rail->wakeup().sleeper.descriptor());
    descriptors[count++] = readable(rail->transport().receive_descriptor());
  }
  if (deadline > time) sleep_on(std::span{descriptors}.first(count), deadline - time);
  for (Rail* rail : rails_) rail->on_waking(now());
}

}  // namespace fanfare::detail
