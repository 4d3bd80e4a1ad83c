// What `fanfare bench` does about `mlx5_direct`.
#pragma once

#include "config/effective.h"
#include "tools/cli/console.h"
#include "transport/direct_trial.h"

namespace fanfare::bench {

// Shows the gain within this host, if the first rail is on an mlx5 adapter.
inline void say_direct_gain(const Config& config) try {
  if (const auto trial = try_direct_queues(config, effective_rails(config)[0])) {
    cli::say(describe(*trial) + ". To compare them between the hosts, give --mlx5-direct to both sides");
  }
} catch (const Error& error) {
  cli::say(std::string{"the trial of `mlx5_direct` stopped: "} + error.what());
}

// The direct round has a domain of its own, so that neither side takes the other's last node for its next.
inline Config with_direct_queues(Config config, bool direct) {
  const auto is_verbs = [](const RailConfig& rail) { return rail.transport == TransportKind::kVerbs; };
  if (!is_verbs(effective_rails(config)[0]))
    throw ConfigError("--mlx5-direct needs a first rail with transport: verbs");
  for (RailConfig& rail : config.rails) rail.mlx5_direct = direct && is_verbs(rail);
  if (direct) config.domain += "-direct";
  return config;
}

}  // namespace fanfare::bench
