// Connects the monitors of middleware/diagnosis to a node: it feeds them what the node hears and counts, and sends
// their probes.
#pragma once

#include "middleware/control/publications.h"
#include "middleware/control/subscriber_lags.h"
#include "middleware/control/subscriptions.h"
#include "middleware/diagnosis/kernel_monitor.h"

namespace fanfare {

class Diagnosis final : diagnosis::PathMonitor::Host {
 public:
  Diagnosis(Context& context, const Directory& directory, const Subscriptions& subscriptions,
            Publications& publications);

  // Call for each DIRECTORY packet, before the directory. Returns true if it holds nothing for the directory.
  bool on_packet(size_t rail, const Broadcast& packet, Instant now);

  // A peer has announced an open stream.
  void on_stream(uint64_t node, uint64_t channel, uint64_t stream, Instant born);
  void on_farewell(uint64_t node) { paths_.on_farewell(node); }

  void run(Instant now);

  // Adds the lags, clocks and problems. A report is taken about once a second, so this also looks in it for symptoms.
  // `channels` are those of its rows, and `publications` those of its streams.
  void complete(NodeReport& report, std::span<const std::shared_ptr<ChannelState>> channels,
                std::span<const Publication* const> publications);

 private:
  bool send(size_t rail, const diagnosis::PathMonitor::Target& target, const std::string& items) override;
  bool works(size_t rail) const override;
  std::string rail_name(size_t rail) const override { return context_.rails.name(rail); }
  Duration wall_clock_base() const override { return context_.environment.wall_clock_base(); }
  std::string describe(uint64_t node) const override;

  bool can_probe(uint64_t node) const;
  bool can_multicast(size_t rail, uint32_t group) const;
  void look_for_symptoms(const NodeReport& report, std::span<const std::shared_ptr<ChannelState>> channels,
                         Instant now);
  void state_lag(size_t rail, Instant now);
  void explain_solitude();

  Context& context_;
  const Directory& directory_;
  const Subscriptions& subscriptions_;
  Publications& publications_;
  diagnosis::ClockMonitor clocks_{*this, context_.problems};
  diagnosis::PathMonitor paths_{*this, context_.identity.node, context_.rails.size(), context_.problems, clocks_};
  std::map<size_t, diagnosis::KernelMonitor> kernels_;  // By rail.
  SubscriberLags lags_{context_, directory_, paths_};
  std::vector<uint64_t> receive_drops_;  // By rail, as of the last look for symptoms.
  bool lacked_peers_ = false;            // As of the last whole report.
  std::vector<uint32_t> packet_sizes_;   // By rail.
  std::vector<bool> publishes_to_;       // By group, as of the last sample.
  Instant next_sample_;
  Instant next_look_;
  Instant solitude_due_ = context_.started_at + std::chrono::seconds{3};
};

}  // namespace fanfare
