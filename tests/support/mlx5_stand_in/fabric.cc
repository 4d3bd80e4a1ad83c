#include "tests/support/mlx5_stand_in/fabric.h"

#include "tests/support/mlx5_stand_in/model.h"
#include "tests/support/mlx5_stand_in/sysfs.h"

namespace fanfare::stand_in {
namespace {

constexpr uint64_t kPort = 1;

void run_until(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock{world->mutex};
    if (!world->resumed.wait(lock, stop, [] { return !world->paused; })) return;
    const bool busy = run_cards();
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds{busy ? 1 : 100});
  }
}

}  // namespace

std::string Adapter::device() const { return state_->device(); }

RailConfig Adapter::rail() const {
  return {.transport = TransportKind::kVerbs, .join = JoinMethod::kDirect, .device = device()};
}

AdapterCounts Adapter::counts() const {
  const std::scoped_lock lock{world->mutex};
  return state_->counts;
}

void Adapter::set_link(bool up) const {
  const std::scoped_lock lock{world->mutex};
  state_->up = up;
  for (const auto& [descriptor, context] : world->contexts) {
    if (context.adapter == state_) raise_event(context, kPort, up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
  }
}

void Adapter::set_present(bool present) const {
  const std::scoped_lock lock{world->mutex};
  state_->up = state_->present = present;
  list_in_sysfs(*state_, present);
  for (auto& [descriptor, context] : world->contexts) {
    if (context.adapter != state_ || std::exchange(context.removed, true)) continue;
    raise_event(context, 0, IBV_EVENT_DEVICE_FATAL);
  }
}

void Adapter::break_queue_pairs() const {
  const std::scoped_lock lock{world->mutex};
  for (auto& [number, pair] : world->queue_pairs) {
    if (pair.context->adapter != state_) continue;
    pair.state = IBV_QPS_ERR;
    raise_event(pair, IBV_EVENT_QP_FATAL);
  }
}

void Adapter::fail_next_send() const {
  const std::scoped_lock lock{world->mutex};
  state_->fails_next_send = true;
}

void Adapter::lose(unsigned percent) const {
  const std::scoped_lock lock{world->mutex};
  state_->loss_percent = percent;
}

void Adapter::damage_arrivals(bool damaging) const {
  const std::scoped_lock lock{world->mutex};
  state_->damages_arrivals = damaging;
}

Fabric::Fabric() : world_(std::make_unique<World>()) {
  world = world_.get();
  reset_sysfs();
  cards_ = std::jthread{run_until};
}

Fabric::~Fabric() {
  cards_ = {};
  reset_sysfs();
  world = nullptr;
}

Adapter Fabric::add_adapter(const AdapterOptions& options) {
  const std::scoped_lock lock{world_->mutex};
  AdapterState& added = world_->adapters.emplace_back(AdapterState{world_->adapters.size(), options});
  describe_in_sysfs(added);
  list_in_sysfs(added, true);
  return Adapter{added};
}

void Fabric::pause(bool paused) {
  const std::scoped_lock lock{world_->mutex};
  world_->paused = paused;
  world_->resumed.notify_all();
}

void Fabric::step() {
  const std::scoped_lock lock{world_->mutex};
  while (run_cards()) {
  }
}

void Fabric::limit_locked_memory(size_t bytes) {
  const std::scoped_lock lock{world_->mutex};
  world_->lockable_bytes = bytes;
}

size_t Fabric::locked_bytes() const {
  const std::scoped_lock lock{world_->mutex};
  return world_->locked_bytes;
}

std::vector<std::string> Fabric::violations() const {
  const std::scoped_lock lock{world_->mutex};
  return world_->violations;
}

size_t Fabric::open_objects() const {
  const std::scoped_lock lock{world_->mutex};
  return world_->contexts.size() + world_->event_files.size() + world_->domains.size() + world_->addresses.size() +
         world_->regions.size() + world_->completion_queues.size() + world_->queue_pairs.size();
}

}  // namespace fanfare::stand_in
