#include "middleware/control/rail_service.h"

namespace fanfare {
namespace {

// Time for three statuses to ask each publisher for another rail, and for what is in flight to arrive.
constexpr Duration kHandOver = timing::kThreeStatuses;

}  // namespace

void RailService::require_rail(size_t rail) const {
  if (rail < context_.rails.size()) return;
  throw Error("there is no rail " + std::to_string(rail) + "; this node's are numbered from 0 to " +
              std::to_string(context_.rails.size() - 1));
}

void RailService::require_other_paths(size_t rail) const {
  const Rails& rails = context_.rails;
  unsigned others = 0;
  for (size_t other = 0; other < rails.size(); ++other) {
    if (other != rail && rails.works(other) && rails.service(other) == Service::kIn) others |= 1U << other;
  }
  const std::string refusal =
      "cannot take rail " + std::to_string(rail) + ", " + rails.name(rail) + ", out of service: ";
  if (others == 0) throw Error(refusal + "no other rail works. Mend one, or put one back, first");
  const std::optional<uint64_t> stranded = rails.works(rail) ? directory_.peer_only_on(rail, others) : std::nullopt;
  if (!stranded) return;
  const std::string process = directory_.describe(*stranded);
  throw Error(refusal + "it is the last path to " + (process.empty() ? "a node" : process) +
              ". Mend that node's other rails, or stop it, first");
}

void RailService::take_out(size_t rail, Instant now) {
  require_rail(rail);
  if (context_.rails.service(rail) != Service::kIn) return;
  require_other_paths(rail);
  context_.rails.set_service(rail, Service::kLeaving);
  out_at_[rail] = now + kHandOver;
  context_.profile_changed = true;
  directory_.announce_soon(now);  // So that no peer takes out its end of another rail meanwhile.
}

void RailService::put_back(size_t rail, Instant now) {
  require_rail(rail);
  const Service before = context_.rails.service(rail);
  if (before == Service::kIn) return;
  const std::string text = context_.rails.name(rail) + ": back in service";
  context_.rails.set_service(rail, Service::kIn);
  context_.profile_changed = true;
  if (before == Service::kOut) context_.router.emit_rail(rail, EventRouter::Fault::kOutOfService, true, text);
  directory_.query(now);
}

Instant RailService::run(Instant now) {
  Instant due = kEndOfTime;
  for (size_t rail = 0; rail < context_.rails.size(); ++rail) {
    if (context_.rails.service(rail) != Service::kLeaving) continue;
    due = std::min(due, out_at_[rail]);
    if (now < out_at_[rail]) continue;
    context_.router.emit_rail(rail, EventRouter::Fault::kOutOfService, false,
                              context_.rails.name(rail) + ": taken out of service");
    context_.rails.set_service(rail, Service::kOut);
  }
  return due;
}

}  // namespace fanfare
