// Feeds a directory a real announcement with bytes changed, then the input itself as parts.
#include <cstdlib>

#include "config/pattern.h"
#include "config/text.h"
#include "tests/unit/directory/domain.h"

namespace {

using namespace fanfare;
using namespace fanfare::test;

const std::vector<Packet>& real_parts() {
  static const std::vector<Packet> parts = [] {
    Domain domain;
    domain.add("placeholder");
    Member& peer = domain.add("peer", {{.pattern = "md.**", .channels = 4}, {.pattern = "md.*.SPY"}}, 2);
    peer.publish("md.**#1", "Quote").streams[0].followers = {{.subscriber = 1, .node = 1, .lag_bytes = 64}};
    peer.publish("orders", "Order").rail_counters.emplace_back()[Counter::kGaps] = 3;
    peer.subscribe("**.eq.*", {"fills"});
    domain.run_for(1ms);
    return domain.wire;
  }();
  return parts;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Domain domain;
  Member& node = domain.add("node", {{.pattern = "md.eq.*", .channels = 2}}, 2);
  node.publish("md.eq.*#0");
  node.subscribe("**", {"orders"}, "Other");

  for (Packet packet : real_parts()) {
    for (size_t i = 0; i + 1 < size && i < 8; i += 2)
      packet.body[data[i] % packet.body.size()] = static_cast<char>(data[i + 1]);
    node.hear(packet);
  }
  node.hear({.from = 2, .body = {data, data + size}});
  domain.run_for(20ms);

  for (const std::string& topic : node.topics) check_topic(topic);
  for (const Said& said : node.mismatches) {
    if (!is_printable(said.text)) std::abort();
  }
  for (const PeerReport& peer : node.directory.peers()) {
    if (!is_printable(peer.report.name + peer.report.host)) std::abort();
  }
  return 0;
}
