#include "middleware/control/context.h"

#include "middleware/local/unix_rendezvous.h"

namespace fanfare {
namespace {

const Config& validated(const Config& config) {
  config.validate();
  return config;
}

std::mt19937_64 seeded(const Environment& environment) {
  if (environment.seed) return std::mt19937_64{*environment.seed};
  std::random_device entropy;
  std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
  return std::mt19937_64{seed};
}

}  // namespace

Context::Context(const Config& settings, const TransportFactory& open, Environment world)
    : config(validated(settings)),
      environment(std::move(world)),
      topics(config),
      random(seeded(environment)),
      identity{.domain = topics.domain_hash(),
               .pid = environment.pid.value_or(static_cast<uint32_t>(::getpid())),
               .node = new_id()},
      memory(config.memory_limit),
      rails(config, environment, identity, open, sleeper.bell()) {
  if (!config.shared_memory) return;
  rendezvous = environment.rendezvous ? environment.rendezvous(config, identity.domain, identity.node)
                                      : std::make_unique<UnixRendezvous>(config, identity.domain, identity.node);
}

// What is buried refers to the channels and the budget.
Context::~Context() { rails.empty_graves(); }

}  // namespace fanfare
