#include "tools/qualify/traffic.h"

#include "middleware/node/node_access.h"
#include "tools/bench/links.h"
#include "tools/cli/console.h"
#include "tools/demo/lossy_transport.h"

namespace fanfare::qualify {
namespace {

// The last message tells the other host to go on to the next step, so it is worth waiting for.
constexpr Duration kPatienceOnClose = std::chrono::seconds{5};

// A rail with `peers` opens the same port in each step, where the last step's requests may still arrive.
class FilteredBareLink : public bench::BareLink {
 public:
  FilteredBareLink(const Config& config, const bench::Plan& plan) : BareLink(config, plan.serve), size_(plan.size) {}

  void poll(auto&& on_message) {
    BareLink::poll([&](Bytes message) {
      if (message.size() == size_) on_message(message);
    });
  }

 private:
  size_t size_;
};

template <class Link>
bench::Result run_on(Link& link, const bench::Plan& plan) {
  bench::Endpoint endpoint{link, plan};
  if (!plan.serve) return endpoint.measure();
  endpoint.serve();
  return {};
}

void say_warning(LogLevel level, std::string_view line) {
  if (level == LogLevel::kWarning) cli::say_log_line(level, line);
}

}  // namespace

RepairResult run_with_loss(const Config& config, const bench::Plan& plan, uint64_t seed) {
  PacketLoss loss;
  loss.probability = kLossPercent / 100.0;
  Node node = detail::NodeAccess::open(config, {}, lossy(open_transport, loss, seed));  // It would warn of the loss.
  bench::FanfareLink link{node, plan.serve, kPatienceOnClose};
  bench::Result figures = run_on(link, plan);
  return {loss.arrived, loss.dropped, node.counter("repairs_received"), std::move(figures)};
}

bench::Result run_fanfare(const Config& config, const bench::Plan& plan) {
  Node node{config, say_warning};
  bench::FanfareLink link{node, plan.serve, kPatienceOnClose};
  return run_on(link, plan);
}

bench::Result run_bare(const Config& config, const bench::Plan& plan) {
  FilteredBareLink link{config, plan};
  return run_on(link, plan);
}

}  // namespace fanfare::qualify
