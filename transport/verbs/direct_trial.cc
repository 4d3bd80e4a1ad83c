#include "transport/direct_trial.h"

#include "transport/verbs/loopback.h"
#include "transport/verbs/open.h"
#include "transport/verbs/rail_address.h"
#include "transport/verbs/rings.h"
#include "transport/verbs/self_test.h"

namespace fanfare::verbs {
namespace {

Duration median_of(std::vector<Duration>& samples) {
  const auto middle = samples.begin() + static_cast<ptrdiff_t>(samples.size() / 2);
  std::nth_element(samples.begin(), middle, samples.end());
  return *middle;
}

template <class Rings>
LoopbackTimes time_loopback(const Port& port, const Config& config, const RailConfig& rail) {
  constexpr size_t kSamples = 1001;
  const std::array<std::byte, 128> packet{};  // About that of a 64-byte message.
  const std::array lone{Bytes{packet}};
  const auto loopback = std::make_unique<Loopback<Rings>>(port, config, rail);
  std::vector<Duration> postings;
  std::vector<Duration> arrivals;
  while (arrivals.size() < kSamples) {
    const Instant start = Clock::now();
    const bool sent = loopback->send(lone);
    const Instant posted = Clock::now();
    if (!sent || !loopback->await(lone)) throw Error(port.name() + " lost a datagram that it sent to itself");
    arrivals.push_back(Clock::now() - start);
    postings.push_back(posted - start);
  }
  return {median_of(postings), median_of(arrivals)};
}

// Why a port does not open is for the rail to say.
std::optional<Port> open_if_mlx5(const Config& config, const RailConfig& rail) try {
  Port port =
      open_port(rail.join == JoinMethod::kRdmaCm ? bind_rail(rail).port() : choose_directly(rail), config, rail);
  if (!mlx5::has_direct_queues(*port.domain->context->device)) return {};
  return port;
} catch (const Error&) {
  return {};
}

}  // namespace

std::optional<DirectTrial> try_direct_queues(const Config& config, const RailConfig& rail) {
  std::optional<Port> port = open_if_mlx5(config, rail);
  if (!port) return {};
  SelfTest{}.require_pass(*port, config, rail);
  return DirectTrial{time_loopback<ProviderRings>(*port, config, rail),
                     time_loopback<DirectRings>(*port, config, rail)};
}

}  // namespace fanfare::verbs
