#include "middleware/node/outlet.h"

namespace fanfare {
namespace {

using detail::Outlet;
using detail::TopicState;

// Returns null if it is refused, or still back-pressured at the timeout.
std::byte* claim_within(const TopicState& topic, size_t size, Duration timeout) {
  Outlet& outlet = *topic.outlet;
  std::byte* payload = outlet.claim(topic, size);
  if (payload != nullptr || outlet.refusal() != Status::kBackPressured || timeout <= Duration::zero()) return payload;
  const auto claimed = [&] { return (payload = outlet.claim(topic, size)) != nullptr; };
  outlet.runtime().wait_until(timeout, std::ref(claimed));
  return payload;
}

[[gnu::noinline]] Status publish_with_care(const TopicState& topic, Bytes message, Duration timeout, Send send) {
  if (topic.outlet == nullptr) return Status::kNeedsTopic;
  std::byte* payload = claim_within(topic, message.size(), timeout);
  if (payload == nullptr) return topic.outlet->refusal();
  std::copy(message.begin(), message.end(), payload);
  topic.outlet->commit(topic, message.size(), send);
  return Status::kOk;
}

[[gnu::always_inline]] inline Status publish_to(const TopicState& topic, Bytes message, Duration timeout, Send send) {
  Outlet* outlet = topic.outlet;
  std::byte* payload = message.size() < topic.plain_below ? outlet->append(topic, message.size()) : nullptr;
  if (payload == nullptr) [[unlikely]]
    return publish_with_care(topic, message, timeout, send);
  std::copy(message.begin(), message.end(), payload);
  outlet->announce(send);
  return Status::kOk;
}

}  // namespace

std::string_view to_string(Status status) {
  switch (status) {
    case Status::kOk:
      return "ok";
    case Status::kBackPressured:
      return "the buffer is full; try again";
    case Status::kTooLarge:
      return "the message is larger than a quarter of the buffer; raise the topic's `buffer`";
    case Status::kClosed:
      return "the publisher is closed, or the loan is spent";
    case Status::kLoanOpen:
      return "a loan is open on this channel; publish or drop it first";
    case Status::kNeedsTopic:
      return "the publisher was opened on a pattern; publish through topic(name)";
  }
  return "unknown status";
}

Status Topic::publish(Bytes message, Send send) const { return publish_to(*state_, message, Duration::zero(), send); }

Status Topic::publish(Bytes message, Duration timeout, Send send) const {
  return publish_to(*state_, message, timeout, send);
}

Loan Topic::loan(size_t size) const { return loan(size, Duration::zero()); }

Loan Topic::loan(size_t size, Duration timeout) const {
  Outlet* outlet = state_->outlet;
  if (outlet == nullptr) return {Status::kNeedsTopic, nullptr, {}};
  std::byte* payload = claim_within(*state_, size, timeout);
  if (payload == nullptr) return {outlet->refusal(), nullptr, {}};
  outlet->lend(*state_);
  return {Status::kOk, outlet, {payload, size}};
}

std::string_view Topic::name() const { return state_->name; }
size_t Topic::max_message_size() const { return state_->max_payload; }

Loan::Loan(Loan&& other) noexcept
    : status_(std::exchange(other.status_, Status::kClosed)),
      outlet_(std::exchange(other.outlet_, nullptr)),
      bytes_(std::exchange(other.bytes_, {})) {}

Loan& Loan::operator=(Loan&& other) noexcept {
  Loan taken{std::move(other)};
  std::swap(status_, taken.status_);
  std::swap(outlet_, taken.outlet_);
  std::swap(bytes_, taken.bytes_);
  return *this;
}

Loan::~Loan() {
  if (outlet_ != nullptr) outlet_->end_loan();
}

Status Loan::publish(Send send) {
  if (outlet_ == nullptr) return status_;
  Outlet& outlet = *std::exchange(outlet_, nullptr);
  const size_t size = std::exchange(bytes_, {}).size();
  status_ = Status::kClosed;
  const TopicState* topic = outlet.end_loan();
  if (topic == nullptr) return Status::kClosed;
  outlet.commit(*topic, size, send);
  return Status::kOk;
}

}  // namespace fanfare
