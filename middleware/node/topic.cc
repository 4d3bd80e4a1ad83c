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

Status fill(const TopicState& topic, std::byte* payload, Bytes message, Send send) {
  if (payload == nullptr) [[unlikely]]
    return topic.outlet->refusal();
  if (!message.empty()) std::memcpy(payload, message.data(), message.size());
  topic.outlet->commit(topic, payload, message.size(), send);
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

Status Topic::publish(Bytes message, Send send) const {
  if (state_->outlet == nullptr) [[unlikely]]
    return Status::kNeedsTopic;
  return fill(*state_, state_->outlet->claim(*state_, message.size()), message, send);
}

Status Topic::publish(Bytes message, Duration timeout, Send send) const {
  if (state_->outlet == nullptr) [[unlikely]]
    return Status::kNeedsTopic;
  return fill(*state_, claim_within(*state_, message.size(), timeout), message, send);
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
  const std::span<std::byte> payload = std::exchange(bytes_, {});
  status_ = Status::kClosed;
  const TopicState* topic = outlet.end_loan();
  if (topic == nullptr) return Status::kClosed;
  outlet.commit(*topic, payload.data(), payload.size(), send);
  return Status::kOk;
}

}  // namespace fanfare
