#include "transport/verbs/self_test.h"

#include "transport/verbs/loopback.h"
#include "transport/verbs/rings.h"

namespace fanfare::verbs {
namespace {

// Returns what first went wrong, if anything did.
template <class Rings>
std::optional<std::string> exercise(Loopback<Rings>& loopback, size_t packet_size) {
  std::vector<std::byte> noise(packet_size + 256);
  for (size_t i = 0; i < noise.size(); ++i) noise[i] = static_cast<std::byte>(i * 167 + i / 256);
  size_t sent = 0;
  const auto next = [&](size_t size) { return Bytes{noise}.subspan(++sent % 256, size); };

  // On each side of every length at which a request changes its shape. These go by BlueFlame.
  for (const size_t size : std::array<size_t, 8>{1, 60, 61, 124, 125, 188, 189, packet_size}) {
    const std::array lone{next(size)};
    if (!loopback.send(lone) || !loopback.await(lone)) {
      return "a lone datagram of " + std::to_string(size) + " bytes did not come back intact";
    }
  }
  // More than a lap of the requests and of the receives' completions, which needs the sends' completions too.
  while (sent < size_t{2} * kSendDepth) {
    std::array<Bytes, Loopback<Rings>::kMaxBurst> burst;
    for (Bytes& datagram : burst) datagram = next(1 + sent * 37 % 220);
    if (!loopback.send(burst)) return "sends did not complete";
    if (!loopback.await(burst)) return "a burst did not come back intact";
  }
  // The second event comes only if the first has been counted.
  if (!loopback.wakes_for(next(64)) || !loopback.wakes_for(next(64))) return "a datagram raised no event";
  return {};
}

std::optional<std::string> exercise_direct(const Port& port, const Config& config, const RailConfig& rail) {
  const auto loopback = std::make_unique<Loopback<DirectRings>>(port, config, rail);
  std::optional<std::string> failure = exercise(*loopback, effective_packet_size(rail));
  const auto rejection = loopback->reaped_sends().rejection();
  if (!failure || !rejection) return failure;
  return *failure + " (a send failed with syndrome " + hex(rejection->syndrome) + ", vendor syndrome " +
         hex(rejection->vendor_syndrome) + ")";
}

std::string find_failure(Port& port, const Config& config, const RailConfig& rail) {
  const auto direct = exercise_direct(port, config, rail);
  if (!direct) return {};
  const bool plain_works =
      !exercise(*std::make_unique<Loopback<ProviderRings>>(port, config, rail), effective_packet_size(rail));
  refresh(port);
  return port.name() + " failed the self-test of `mlx5_direct`: " + *direct +
         (plain_works
              ? ". Plain verbs passed it, so remove the key, and please report the adapter and its firmware"
              : ". So did plain verbs: the port does not hear itself, as in a limited partition. Remove the key");
}

}  // namespace

void SelfTest::require_pass(Port& port, const Config& config, const RailConfig& rail) {
  if (!mlx5::has_direct_queues(*port.domain->context->device)) {
    throw Error(
        "`mlx5_direct` needs an adapter that the mlx5 provider drives (ConnectX-4 or later) on x86-64 or ARM64, "
        "and " +
        port.device + " is not one. Remove the key");
  }
  if (!failure_) failure_ = find_failure(port, config, rail);
  if (!failure_->empty()) throw Error(*failure_);
}

}  // namespace fanfare::verbs
