#include "tools/demo/roles.h"

#include <fanfare/fanfare.h>

#include <algorithm>
#include <random>
#include <thread>

#include "middleware/node/node_access.h"
#include "tools/cli/stop.h"
#include "tools/demo/lossy_transport.h"
#include "transport/open.h"

namespace fanfare::demo {
namespace {

using namespace std::chrono_literals;
using cli::kStopCheckPeriod;
using cli::should_stop;

constexpr std::string_view kTopic = "demo.ticks";
constexpr Duration kPatience = 10s;

// Both ends derive a message from its sequence. Most fit in a packet, and one in a thousand needs dozens.
void compose(uint64_t sequence, std::string& message) {
  std::minstd_rand random{static_cast<uint32_t>(sequence * 2'654'435'761U)};
  message.resize(sequence % 1000 == 0 ? 100'000 : 16 + random() % 500);
  for (char& byte : message) byte = static_cast<char>(random() >> 8);
}

Node open_lossy_node(const Plan& plan, PacketLoss& loss) {
  loss.probability = plan.loss;
  return detail::NodeAccess::open(plan.config, {}, lossy(open_transport, loss, plan.seed));
}

Duration percentile(const std::vector<Duration>& sorted, size_t per_mille) {
  return sorted.empty() ? Duration{} : sorted[(sorted.size() - 1) * per_mille / 1000];
}

}  // namespace

Outcome publish(const Plan& plan) {
  PacketLoss loss;
  Node node = open_lossy_node(plan, loss);
  Publisher publisher = node.publisher(kTopic);
  const Instant deadline = Clock::now() + kPatience;
  while (!publisher.wait_for_subscribers(kSubscribers, kStopCheckPeriod) && !should_stop()) {
    if (Clock::now() > deadline) throw Error("the subscribers were not heard; allow UDP multicast on loopback");
  }

  Outcome outcome;
  std::string message;
  const Instant start = Clock::now();
  while (outcome.messages < plan.messages && !should_stop()) {
    compose(outcome.messages + 1, message);
    std::this_thread::sleep_until(start + outcome.messages * Duration{1s} / plan.rate);
    if (publisher.publish(std::as_bytes(std::span{message}), kStopCheckPeriod) != Status::kOk) continue;
    ++outcome.messages;
    outcome.bytes += message.size();
  }
  publisher.close(should_stop() ? 1s : kPatience);

  outcome.packets = node.counter("packets_sent");
  outcome.dropped = loss.dropped;
  outcome.repairs = node.counter("unicast_repairs") + node.counter("multicast_repairs");
  return outcome;
}

Outcome subscribe(const Plan& plan) {
  PacketLoss loss;
  Node node = open_lossy_node(plan, loss);
  Subscriber subscriber = node.subscriber(kTopic);

  Outcome outcome;
  std::vector<Duration> latencies;
  latencies.reserve(plan.messages);
  std::string expected;
  const auto on_message = [&](const Message& message) {
    if (const auto sent = message.send_time()) latencies.push_back(std::chrono::system_clock::now() - *sent);
    compose(outcome.messages + outcome.wrong + outcome.lost + 1, expected);
    ++(message.text() == expected ? outcome.messages : outcome.wrong);
    outcome.bytes += message.bytes().size();
  };
  bool ended = false;
  const auto on_event = [&](const Event& event) {
    if (event.kind == EventKind::kLoss) outcome.lost += event.count;
    ended = ended || event.kind == EventKind::kStreamEnded || event.kind == EventKind::kStreamVanished;
  };

  // After Ctrl-C it stays a moment, for what the publisher has already sent.
  Instant last_message = Clock::now();
  while (!ended && Clock::now() - last_message < (should_stop() ? 1s : kPatience)) {
    if (subscriber.poll(on_message, on_event) > 0) {
      last_message = Clock::now();
    } else {
      subscriber.wait(kStopCheckPeriod);
    }
  }

  std::sort(latencies.begin(), latencies.end());
  outcome.median = percentile(latencies, 500);
  outcome.p99 = percentile(latencies, 990);
  outcome.p999 = percentile(latencies, 999);
  outcome.packets = loss.arrived;
  outcome.dropped = loss.dropped;
  outcome.repairs = node.counter("repairs_received");
  return outcome;
}

}  // namespace fanfare::demo
